# A heterogeneous job is requeued whole, and its components start together again.
cat >job.sh <<'JOB'
#!/bin/bash
#SBATCH -o out --open-mode=append -w n1
#SBATCH hetjob
#SBATCH -w n2
echo "run ${SLURM_RESTART_COUNT:-0}: $(srun --het-group=0,1 hostname | sort | xargs)"
[ -n "$SLURM_RESTART_COUNT" ] || exec sleep 600
JOB
sbatch -Q job.sh
eventually grep -q 'run 0' out
show scontrol requeuehold 1
eventually prints $'1+0 PD\n1+1 PD' squeue -h -S i -o '%i %t'
scontrol update JobId=1 StartTime=now
show scontrol release 1
PATIENCE=90 wait_empty
grep ^run out
