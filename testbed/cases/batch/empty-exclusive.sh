# Tools that write every option with a value give --exclusive an empty one.
show salloc -Q --exclusive= printenv SLURM_JOB_CPUS_PER_NODE
show srun --exclusive= printenv SLURM_JOB_CPUS_PER_NODE
