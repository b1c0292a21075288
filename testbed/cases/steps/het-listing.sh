# How the steps of a heterogeneous job are named in listings.
sbatch -Q -w n1 : -w n2 --wrap 'srun --het-group=0,1 sh -c "touch up-\$SLURM_PROCID; sleep 300"'
for rank in 0 1; do eventually test -e up-$rank; done
show squeue -h -s -S i -o '%i %A %N'
show squeue -h -s -S i -O stepid,jobid
scontrol show step | fields StepId | sort
show squeue -h -s -S i -j 1 -o %i
show squeue -h --steps=1.0 -o %i
show squeue -h -s -j 2 -o %i
show squeue -h --steps=2.0 -o %i
