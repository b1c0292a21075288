# With MpiDefault unset, srun forms one world of an MPICH or an Open MPI program, and ends it when a rank fails.
# Slurm forms none, so this output is written by hand.
#file: files/allreduce.c
# The nodes have only a loopback interface.
export OMPI_MCA_btl_tcp_if_include=127.0.0.1/32
run() { timeout 60 srun -w 'n[1-2]' --ntasks-per-node=2 "$@"; }
for mpi in mpich openmpi; do
  echo "$mpi"
  "mpicc.$mpi" -o allreduce "$CLUSTER/etc/allreduce.c"
  run ./allreduce | sort
  echo "twice, from Python"
  run -m cyclic python3 -c 'import subprocess; [subprocess.run("./allreduce", check=True) for _ in "12"]' | sort
  run ./allreduce 7 2>err
  echo "MPI_Abort: exit $?"
  run sh -c '[ $SLURM_PROCID = 3 ] && exit 5; exec ./allreduce' 2>err
  echo "a task that never joins: exit $?, $(grep -o 'task 3 exited with code 5 before MPI_Init' err)"
  run sh -c '[ $SLURM_NODEID = 1 ] || exec ./allreduce' 2>err
  case $? in 0 | 124) echo "a node that never joins: not noticed" ;; *) echo "a node that never joins: failed" ;; esac
done
echo "--mpi=none"
mpicc.mpich -o allreduce "$CLUSTER/etc/allreduce.c"
run --mpi=none ./allreduce | sort
wait_empty && echo "no job is left"
