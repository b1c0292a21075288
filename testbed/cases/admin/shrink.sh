# A running job gives up nodes by order, and under --no-kill goes on without one that fails.
#user: root
#file: files/hook.sh
#conf: Epilog=/mnt/cluster/etc/hook.sh
echo "echo \$SLURM_JOB_ID \$SLURMD_NODENAME >>$CLUSTER/epilogs" >"$CLUSTER/etc/hooks.sh"
cd "$CLUSTER/home/alice" || exit
steps() { squeue -h -s -j "$1" -o %N | sort | xargs; }
as alice sbatch -Q -N4 --exclusive --wrap 'srun -N1 -n1 -w n4 sh -c "touch four; exec sleep 301" &
  srun -N1 -n1 -w n2 sh -c "touch two; exec sleep 302" & sleep 300'
eventually test -e four -a -e two
as bob sbatch -Q -w n4 --wrap hostname
says "not supported" as alice scontrol update jobid=1 numnodes=5
says "Invalid node name" as alice scontrol update jobid=1 nodelist=n2,n3
as bob scontrol update jobid=1 numnodes=3 &>/dev/null || echo "bob may not shrink her job"
show as alice scontrol update jobid=1 numnodes=3
scontrol show job 1 | fields NodeList NumNodes NumCPUs AllocTRES ResizeTime | mask
wait_state 2 COMPLETED && echo "the node runs another job"
eventually prints "" pgrep -fx 'sleep 301' && eventually prints 'n1 n2' steps 1 && echo "only the step on it has ended"
grep '^1 ' "$CLUSTER/epilogs"
show as alice scontrol update jobid=1 nodelist=n1,n3
show as alice srun --jobid=1 --overlap -N2 -n2 -l hostname | sort
scancel 1
wait_empty

as alice sbatch -Q -k -w n1,n2,n3 --wrap 'srun -k sh -c "touch \$SLURMD_NODENAME; exec sleep 300"'
eventually test -e n1 -a -e n2 -a -e n3
scontrol update nodename=n2 state=down reason=broken
eventually prints 'RUNNING 2 n[1,3]' squeue -h -j 3 -o '%T %D %N' && echo "the job goes on without n2"
show as alice srun --jobid=3 --overlap -N2 -n2 -l hostname | sort
eventually prints 'n1 n[1-3]' steps 3
show steps 3
