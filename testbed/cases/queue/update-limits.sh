# What an owner may change before and after the start, and RESUME on a list with a node that needs none.
#user: root
for shape in -n1 -N2 -N2-3; do as alice sbatch -Q -H -t 10 $shape --wrap true; done
for job in 1 2 3; do scontrol show job $job | fields NumNodes; done
show as alice scontrol update JobId=1 TimeLimit=20
show squeue -h -j 1 -o %l
show as alice scancel 1.0
show squeue -h -j 1 -o %T
says "Invalid NumCPUs value" as alice scontrol update JobId=1 NumCPUs=4-2

as alice sbatch -Q -w n4 -t 10 --wrap 'sleep 300'
wait_state 4 RUNNING
show as alice scontrol update JobId=4 TimeMin=1 Deadline=now+3hours
says "Access/permission denied" as alice scontrol update JobId=4 TimeLimit=20
says "Requested operation not supported" as alice scontrol update JobId=4 NumNodes=2

show scontrol update NodeName=n1 Reason=stale
show sinfo -h -p debug -n n1 -o %E
scontrol update NodeName=n2 State=DRAIN Reason=fan
says "Invalid node state transition" scontrol update NodeName=n[1-2] State=RESUME
eventually prints idle sinfo -h -p debug -n n2 -o %T
