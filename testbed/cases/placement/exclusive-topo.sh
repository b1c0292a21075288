# --exclusive=topo blocks the leaf but gives only the CPUs asked for; a partition's Exclusive=TOPO gives all.
#conf: TopologyPlugin=topology/tree
#conf: PartitionName=fenced Nodes=n[1-4] Exclusive=TOPO
#file: files/tree/topology.conf
for how in --exclusive=topo --partition=fenced; do
  job=$(sbatch --parsable $how -w n1 --wrap 'sleep 300')
  wait_state "$job" RUNNING
  echo "$how: $(squeue -h -j "$job" -o %C) CPUs"
  eventually prints blocked sinfo -h -p debug -n n3 -o %T && echo "n3 is blocked"
  scancel "$job"
  wait_empty
done
