# With reclaim_licenses a job takes its licenses from a job of a lower tier, also from one on other nodes.
#conf: PreemptType=preempt/partition_prio
#conf: PreemptMode=CANCEL
#conf: PreemptParameters=reclaim_licenses
#conf: PartitionName=low Nodes=n[1-2] PriorityTier=1
#conf: PartitionName=high Nodes=n[1-2] PriorityTier=10
hold() { sbatch -Q -J "$@" --wrap 'exec sleep 300'; }
hold holder -p low -w n1 -L solver:2
hold bystander -p low -w n1
wait_state 1 RUNNING && wait_state 2 RUNNING
hold urgent -p high -w n2 -L solver
wait_state 3 RUNNING && wait_state 1 PREEMPTED
hold same-tier -p high -L solver:2
wait_reason 4 Licenses
show squeue -h -t all -S i -o '%j %T'
