# Steps in a job whose nodes have 8, 3 and 1 CPUs: every node that is asked for gets a task.
cat >steps.sh <<'IN'
layout() { echo "$*: $(timeout 60 srun "$@" sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort -n | cut -d' ' -f2 | xargs)"; }
echo "$SLURM_JOB_CPUS_PER_NODE"
layout -n5
layout -N3 -n5 -m block,Pack
layout -n5 -m plane=4
layout -n6 -m cyclic
layout -n7 -m plane=2
layout -r1 -N2 -n2
layout -w n2,n3 -n3
layout -n13
IN
salloc -Q -N3 -w 'n[1-3]' -n12 bash steps.sh 2>/dev/null
