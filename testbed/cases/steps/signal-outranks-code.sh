# A task that a signal ends gives srun its status, however high another's exit code is.
cat >task <<'TASK'
#!/bin/sh
[ "$SLURM_PROCID" != 0 ] || kill -KILL $$
exit 255
TASK
chmod +x task
show srun -n2 ./task
