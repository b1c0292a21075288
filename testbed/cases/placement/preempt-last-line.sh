# A preempted step says why it ends, even if it outlasts KillWait, and also when a grace time begins.
#conf: PreemptType=preempt/partition_prio
#conf: PreemptMode=CANCEL
#conf: PartitionName=low Nodes=n[1-4] PriorityTier=1
#conf: PartitionName=gentle Nodes=n[1-4] PriorityTier=1 GraceTime=60
#conf: PartitionName=high Nodes=n[1-4] PriorityTier=10
work() { echo "touch up-$1; sleep 300"; }
sbatch -Q -p low -w n1 -c8 -o plain --wrap "srun sh -c '$(work 1)'"
sbatch -Q -p low -w n2 -c8 -o stubborn --wrap "srun sh -c 'trap \"\" TERM; $(work 2)'"
sbatch -Q -p gentle -w n3 -c8 -o warned --wrap "srun sh -c '$(work 3)'"
srun -Q -p low -w n4 -c8 sh -c "$(work 4)" 2>alone &
for job in 1 2 3 4; do eventually test -e up-$job; done
sbatch -Q -p high -N4 --wrap 'sleep 300'
for file in plain stubborn warned alone; do
  eventually grep -q '\*\*\* STEP' $file
  echo "$file: $(grep -o -m1 '\*\*\* STEP.*' $file | mask)"
done
