# An exclusive job passes on to its steps what it asked for on each node, in whichever order it asked.
for options in "-N2 --gpus=2 --gpus-per-task=1" "-N2 --gpus-per-task=1 --gpus=2" "-N2 --gpus=2 --gpus-per-node=1" \
  "-N1 -n2 --gpus-per-task=1 --gpus-per-node=2"; do
  read -ra words <<<"$options"
  sbatch -Q -W -o out --exclusive "${words[@]}" --wrap \
    'env -i PATH="$PATH" SLURM_CONF="$SLURM_CONF" srun --jobid $SLURM_JOB_ID -N1 -n1 printenv SLURM_GPUS_ON_NODE'
  echo "$options: $(cat out)"
done
