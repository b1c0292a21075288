# With --ntasks, --ntasks-per-node is a maximum: each node holds that many CPUs, and the tasks are dealt evenly.
shape() {
  sbatch -Q --wait -o out "$@" --wrap 'echo "CPUs $SLURM_JOB_CPUS_PER_NODE, tasks $SLURM_TASKS_PER_NODE"'
  echo "$*: $(cat out)"
}
shape -N2 -n8
shape -N2 -n4 --ntasks-per-node=3
shape -n7 --ntasks-per-node=3
shape -n10 --ntasks-per-node=4 -c2
shape -N3 -n7 -c2 -m cyclic
shape --spread-job -n4
