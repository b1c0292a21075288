# A heterogeneous job is preempted whole, only if each of its components may be, and preempts others.
#conf: PreemptType=preempt/partition_prio
#conf: PreemptMode=CANCEL
#conf: PartitionName=low Nodes=n[1-4] PriorityTier=1
#conf: PartitionName=safe Nodes=n[1-4] PriorityTier=1 PreemptMode=OFF
#conf: PartitionName=high Nodes=n[1-4] PriorityTier=10
hold() { sbatch -Q "$@" --wrap 'exec sleep 300'; }
states() { squeue -h -t all -n "$1" -o %T | xargs; }
reaches() { eventually prints "$2" states "$1" && echo "$1: $2"; }
hold -J whole -p low -w n1 -c8 : -J whole -p low -w n2 -c8
hold -J mixed -p low -w n3 -c8 : -J mixed -p safe -w n4 -c8
reaches whole "RUNNING RUNNING"
reaches mixed "RUNNING RUNNING"
scontrol show job 1+1 | fields PreemptTime
hold -J urgent -p high -w n2
reaches urgent RUNNING
reaches whole "PREEMPTED PREEMPTED"
hold -J blocked -p high -w n3
wait_reason 6 Resources
reaches mixed "RUNNING RUNNING"
scancel -u alice
wait_empty
hold -J wide -p low -N4 --exclusive
reaches wide RUNNING
hold -J pair -p high : -J pair -p high
reaches pair "RUNNING RUNNING"
reaches wide PREEMPTED
