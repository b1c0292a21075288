# With one task to a core, --cpus-per-gpu and --mincpus count cores, and --cpus-per-task counts threads.
#conf: NodeName=DEFAULT Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=16000
#conf: SelectTypeParameters=CR_Core_Memory,CR_ONE_TASK_PER_CORE
for options in "--gpus=1 --cpus-per-gpu="{1,2,3} "--gpus=2 --cpus-per-gpu=2" "--gres=gpu:1 --cpus-per-gpu=2"{," -n2"," --ntasks-per-core=2"} \
  --mincpus=2 -c2; do
  read -ra words <<<"$options"
  sbatch -Q -W -o out "${words[@]}" --wrap 'echo $SLURM_JOB_CPUS_PER_NODE'
  echo "$options: $(cat out) CPUs"
done
