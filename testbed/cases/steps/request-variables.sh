# Tasks are told the counts that their step asks for, in place of their job's.
cat >task <<'TASK'
#!/bin/sh
[ "$SLURM_PROCID" = 0 ] || exit 0
env | grep -E '^SLURM_(NTASKS_PER|GPUS=|CPUS_PER|TRES_PER)' | sort | xargs
TASK
cat >job <<'JOB'
#!/bin/sh
for options in --ntasks-per-node=2 '-n1 --ntasks-per-node=1' '-c1 --gpus-per-task=1' '-G2 --cpus-per-gpu=1'; do
  echo "$options: $(srun $options sh task)"
done
echo "by the variable: $(SLURM_NTASKS_PER_NODE=2 srun sh task)"
JOB
sbatch -Q -N1 -n2 --gres=gpu:2 -o out.1 job
sbatch -Q -N1 --ntasks-per-node=2 --gres=gpu:2 -o out.2 job
wait_empty
cat out.1 out.2
