# The tasks see the name that their step is given, or else the variable as the script has it.
cat >job <<'JOB'
#!/bin/sh
srun printenv SLURM_JOB_NAME
srun -J step printenv SLURM_JOB_NAME
SLURM_JOB_NAME=bash srun printenv SLURM_JOB_NAME
JOB
sbatch -Q -J outer -o out job
wait_empty
cat out
