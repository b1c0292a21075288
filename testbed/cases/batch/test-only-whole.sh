# --test-only answers for every component, and knows whom the job would preempt.
#conf: PreemptType=preempt/partition_prio
#conf: PreemptMode=CANCEL
#conf: PartitionName=low Nodes=n[1-3] PriorityTier=1
#conf: PartitionName=high Nodes=n[1-3] PriorityTier=10
try() {
  local said start
  said=$("$1" --test-only "${@:2}" 2>&1)
  start=$(grep -o -m1 'start at [^ ]*' <<<"$said" | cut -d' ' -f3)
  echo "$*: in about $((($(date -d "$start" +%s) - $(date +%s) + 150) / 300 * 5)) minutes"
  grep -oE 'using .*|Preempts.*' <<<"$said"
}
sbatch -Q -p low -w n1 -c8 -t 30 --wrap 'sleep 300'
wait_state 1 RUNNING
try sbatch -w n2 : -w n3 -n3 --wrap true
try srun -w n2 : -w n3 -n3 true
try sbatch -w n2 : -p low -w n1 --wrap true
try sbatch -p high -w n1 --wrap true
try sbatch -p high -w n2 --wrap true
says "Requested node configuration is not available" sbatch --test-only -w n2 : --mem=1T --wrap true
show squeue -h -t all -o '%i %T'
