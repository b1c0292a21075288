# Tasks get what their script has made of the array's index, and its own variables that are named like the job's.
cat >job <<'JOB'
#!/bin/sh
export SLURM_ARRAY_TASK_ID=$((SLURM_ARRAY_TASK_ID + 1000)) SLURM_NODEFILE=hosts SLURM_JOB_TMP=/scratch
export CUDA_VISIBLE_DEVICES=3
for name in SLURM_ARRAY_TASK_ID SLURM_NODEFILE SLURM_JOB_TMP CUDA_VISIBLE_DEVICES; do
  echo "$name=$(srun printenv $name)"
done
echo "with --export=NONE: $(srun --export=NONE /usr/bin/printenv SLURM_ARRAY_TASK_ID CUDA_VISIBLE_DEVICES 2>/dev/null)"
JOB
sbatch -Q -w n1 -a 7 -o out job
wait_empty
cat out
