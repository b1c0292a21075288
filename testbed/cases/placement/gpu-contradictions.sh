# Options that count GPUs must agree with each other and with the number of tasks.
says "Invalid generic resource (gres) specification" sbatch -G2 --gpus-per-task=1 -n3 --wrap true
says "Invalid generic resource (gres) specification" sbatch -G2 --gpus-per-task=1 -n1 --wrap true
says "with and without type" sbatch -G1 --gres=gpu:a100:1 --wrap true
says "with and without type" sbatch -G a100:1 --gpus-per-node=1 --wrap true
says "with and without type" sbatch --gres=gpu:a100:1 --gpus-per-task=1 -n1 --wrap true
show salloc -Q -G2 --gpus-per-task=1 -n2 printenv SLURM_NTASKS
show salloc -Q -G a100:2 --gpus-per-node=a100:1 -N2 printenv SLURM_JOB_NUM_NODES
