# Keys of slurm.conf that change what a plain job gets.
#user: root
#conf: FirstJobId=500
#conf: JobFileAppend=1
#conf: JobRequeue=0
#conf: PropagateResourceLimitsExcept=NOFILE
#conf: PropagatePrioProcess=1
#conf: PrivateData=nodes
#conf: PartitionName=closed Nodes=n1 State=DRAIN Alternate=long
#conf: PartitionName=small Nodes=n[1-4] MaxCPUsPerNode=2 DefMemPerNode=300
#conf: PartitionName=whole Nodes=n[1-4] OverSubscribe=EXCLUSIVE
cd "$CLUSTER/home/alice"
as alice sh -c 'echo earlier >out; ulimit -Sn 333
  nice -n 5 sbatch --wait -o out --wrap "[ \$(ulimit -n) = 333 ] || echo own file limit; [ \$(nice) -ge 5 ] && echo nicer"'
cat out
scontrol show job 500 | fields Requeue
for partition in closed small whole; do
  as alice sbatch -Q --wait -p $partition -o $partition \
    --wrap 'echo $SLURM_JOB_PARTITION $SLURM_CPUS_ON_NODE ${SLURM_MEM_PER_NODE:-$SLURM_MEM_PER_CPU}'
  cat $partition
done
says "Requested node configuration is not available" as alice sbatch -p small -c3 --wrap true
says "Access/permission denied" as alice scontrol show node n1
