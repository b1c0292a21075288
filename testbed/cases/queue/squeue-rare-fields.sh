# The less common fields of squeue -O, for a job that asks for much and one that asks for nothing.
sbatch -Q -H -p gpu -N 1-2 --gres=gpu:1 --mem-per-gpu=1G --cpus-per-gpu=2 --ntasks-per-core=1 --sockets-per-node=1 \
  --cores-per-socket=2 --exclusive=user --network=fast -e 'err-%j' --wrap true
sbatch -Q -H --wrap true
for field in admin_comment system_comment AssocID BurstBuffer ClusterFeature Container Cores CoreSpec cpus-per-tres \
  CronJob DelayBoot DerivedEC Exclusive HetJobID LicensesAlloc MaxNodes MCSLabel mem-per-tres MinTmpDisk Network \
  NTPerCore NTPerSocket Origin OverSubscribe PreemptTime Priority PriorityLong Profile Reboot ReqSwitch Reservation \
  SchedNodes SCT SegmentSize Sockets StdErr StdOut Threads tres-per-job tres-per-node tres-per-task Wait4Switch WCKey; do
  echo "$field $(squeue -S i -O "$field:" | paste -sd '|')"
done
show squeue -h -S i --expand-patterns -O 'StdOut: ,StdErr:'
show squeue -h -j 2 --noconvert -o %m
squeue -o %all | head -n 1
