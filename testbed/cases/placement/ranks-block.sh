# The order in which a step's nodes get its ranks under topology/block.
#conf: TopologyPlugin=topology/block
#file: files/block/topology.conf
ranks() { echo "$*: $(srun "$@" sh -c 'echo $SLURM_PROCID:$SLURMD_NODENAME/$SLURM_NODEID' | sort -n | xargs)"; }
ranks -N4
ranks -N4 --ntasks-per-node=2
ranks -N4 --ntasks-per-node=2 -m cyclic
