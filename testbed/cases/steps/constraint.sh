# A step's --constraint picks among the nodes of its job.
salloc -Q --no-shell -w 'n[2-3]'
show srun --jobid=1 -n1 -C amd printenv SLURMD_NODENAME
show srun --jobid=1 -n1 -C intel printenv SLURMD_NODENAME
show srun --jobid=1 -C ib printenv SLURM_STEP_NODELIST
says 'Invalid feature specification' srun --jobid=1 -n1 -C unknown true
says 'Invalid feature specification' srun --jobid=1 -n1 -C 'amd&ib' true
scancel 1
show srun -N2 -C '[intel*1&amd*1]' printenv SLURM_STEP_NUM_NODES
