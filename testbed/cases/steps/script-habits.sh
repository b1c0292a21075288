# What real job scripts do with srun: bare steps, old spellings, shell functions, and work in the background.
cat >job.sh <<'JOB'
#!/bin/bash
#SBATCH --nodes=2 --tasks-per-node 2
#SBATCH -c2 --mem=1gb -w n[1-2] -o out
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
module() { echo "module $*"; }
export -f module
echo "tasks: $SLURM_NTASKS, first host: $(scontrol show hostnames | head -1)"
srun bash -c 'echo "$(module load x) on $SLURMD_NODENAME: $OMP_NUM_THREADS of $SLURM_CPUS_PER_TASK"' | sort
echo "expanded by the script: $(srun --cpu_bind=none --mpi=none echo "$SLURM_PROCID" | xargs)"
srun --nodes=1 --ntasks=1 sh -c 'test -w "$TMPDIR" && echo "TMPDIR can be written"'
for node in n1 n2; do
  srun --nodes=1 --ntasks=1 -w $node sh -c 'touch "up.$0"; until [ -e up.n1 -a -e up.n2 ]; do sleep 0.1; done' $node &
done
wait
echo "two steps ran side by side"
printf 'a\nb\n' | while read -r sample; do srun -N1 -n1 --input=/dev/null echo "sample $sample"; done
srun --overlap false 2>/dev/null
echo "a step failed with $?"
JOB
show sbatch -Q --wait job.sh
cat out
wait_accounted
sacct -X -n -P -o state
