# sinfo joins nodes that agree in the columns shown, and filters and sorts its lines.
#user: root
sbatch -Q -w n1 --exclusive --wrap 'sleep 300'
sbatch -Q -w n3 -n 3 --gres=gpu:1 --wrap 'sleep 300'
wait_state 1 RUNNING; wait_state 2 RUNNING
scontrol update NodeName=n2 Weight=5
scontrol create PartitionName=a-long-name Nodes='n[2,4]' MinNodes=2 MaxNodes=2048 OverSubscribe=FORCE:3
scontrol create PartitionName=empty
eventually prints 11/21/0/32 sinfo -h -o %C
show sinfo
show sinfo -o '%R %w %D %s %h'
show sinfo -e -S w -o '%N %w'
show sinfo -S N -o '%N %f'
show sinfo -S N -O nodelist:8,gresused:
show sinfo -o %F
show sinfo -h -S -P,N -o '%P %N %t'
show sinfo -h -n 'n[1,3]'
for states in idle alloc mix '~idle' 'idle,mixed' maint; do echo "-t $states: $(sinfo -h -t "$states" -o %N)"; done
scontrol update NodeName=n1 State=DRAIN Reason=memory
scontrol update NodeName=n2 State=DOWN Reason=power
scontrol update NodeName=n3 State=FAIL Reason=fans
show sinfo -p debug -O nodelist:9,statecomplete,statelong:10,cpusstate:14,nodeaiot:
show sinfo -h -R -o '%E %U %N'
echo "-t alloc+drain: $(sinfo -h -t alloc+drain -o %N)"
sinfo -p empty -o %all | head -n 1
says "Bad state string" sinfo -t sleepy
