# In a job with three CPUs on one node and one on another, the tasks of a step go where the CPUs are.
cat >layout <<'TASK'
#!/bin/sh
[ "$SLURM_PROCID" != 0 ] || echo "$SLURM_STEP_TASKS_PER_NODE"
TASK
chmod +x layout
cat >steps <<'JOB'
echo "$SLURM_JOB_CPUS_PER_NODE"
for options in --ntasks-per-node=2 '-N2 --ntasks-per-node=2' '-N2 --ntasks-per-node=3' '-O -n5' '-O -n8'; do
  echo "$options: $(srun $options ./layout || echo refused)"
done
JOB
salloc -Q -N2 -n4 bash steps
