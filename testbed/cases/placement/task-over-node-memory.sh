# A task whose CPUs bring more memory than MaxMemPerNode is refused for its memory.
#conf: EnforcePartLimits=ALL
#conf: PartitionName=small Nodes=n[1-2] MaxMemPerNode=4000
says "Memory required by task is not available" sbatch -p small -c2 --mem-per-cpu=3000 --wrap true
show sbatch -Q -p small -c4 --wrap true
