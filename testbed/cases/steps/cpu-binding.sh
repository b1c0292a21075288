# Tasks are bound to their own CPUs, and told which. Needs a host of two cores or more.
#conf: TaskPlugin=task/affinity
#conf: NodeName=DEFAULT Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=16000
allowed='grep Cpus_allowed_list /proc/self/status'
kinds() { echo "$*: $(srun -w n1 "$@" sh -c "$allowed" | sort -u | wc -l) different"; }
kinds -n2
kinds -n2 --cpu-bind=cores
kinds -n2 --cpu-bind=none
srun -w n1 -n2 --cpu-bind=verbose,cores true 2>&1 | sed -E 's/\[[0-9]+\]: mask 0x[0-9a-f]+/[pid]: mask M/' | sort
srun -w n1 --cpu-bind=none printenv SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE
srun -w n1 printenv SLURM_CPU_BIND_TYPE
srun -w n1 --mem-bind=map_mem:0 sh -c 'echo $SLURM_MEM_BIND; grep -om1 "bind:0" /proc/self/numa_maps'
srun -w n1 --cpu-bind=map_cpu:999 true 2>&1 | grep -om1 'CPU binding outside of job step allocation'
