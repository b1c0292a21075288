# All of a node's memory costs CPUs under MaxMemPerCPU.
#conf: PartitionName=cpu Nodes=n1 MaxMemPerCPU=4000
show salloc -Q -p cpu --mem=0 printenv SLURM_JOB_CPUS_PER_NODE
show salloc -Q -p cpu --mem-per-cpu=0 -n6 printenv SLURM_JOB_CPUS_PER_NODE
