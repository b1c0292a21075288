# A step that names no number of nodes spreads its tasks over those of its job, also without the job's variables.
cat >layout <<'TASK'
#!/bin/sh
[ "$SLURM_PROCID" != 0 ] || echo "$SLURM_STEP_TASKS_PER_NODE"
TASK
chmod +x layout
salloc -Q --no-shell -N3 --ntasks-per-node=4
show srun --jobid=1 -n2 ./layout
show srun --jobid=1 -n4 ./layout
show srun --jobid=1 -n2 -w n2 ./layout
scancel 1
show salloc -Q -w 'n[1-3]' --ntasks-per-node=4 srun -n2 -x n1 ./layout
show salloc -Q -w 'n[1-3]' --ntasks-per-node=4 srun -n2 -r1 ./layout
