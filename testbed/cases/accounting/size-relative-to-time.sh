# With SMALL_RELATIVE_TO_TIME a job's size is its CPUs for each minute of its limit, and at least those of its nodes.
#conf: PriorityWeightJobSize=100000
#conf: PriorityFlags=SMALL_RELATIVE_TO_TIME
#conf: PartitionName=shut Nodes=n[1-4] State=DOWN MaxTime=100
for size in "-n 1 -t 5" "-n 4 -t 5" "-n 12 -t 5" "-N 2 -t 5" "-N 2 -n 12 -t 10" "-n 20 -t 1" "-N 4 -t 1" "-n 2" "-N 1-3 -t 2" "-c 4 -n 3 -t 4"; do
  # shellcheck disable=SC2086
  job=$(sbatch --parsable -p shut $size --wrap true)
  echo "$size: $(sprio -h -j "$job" -o '%j %J')"
done
