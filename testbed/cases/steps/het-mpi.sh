# The components of a heterogeneous step form one MPI world.
#file: files/allreduce.c
export OMPI_MCA_btl_tcp_if_include=127.0.0.1/32
mpicc.mpich -o allreduce "$CLUSTER/etc/allreduce.c"
timeout 60 srun -Q --mpi=pmi2 -w n1 -n2 ./allreduce : -w 'n[2-3]' --ntasks-per-node=1 ./allreduce | sort
mpicc.openmpi -o allreduce "$CLUSTER/etc/allreduce.c"
timeout 60 srun -Q --mpi=pmix -w n1 ./allreduce : -w n2 ./allreduce | sort
wait_empty && echo "no job is left"
