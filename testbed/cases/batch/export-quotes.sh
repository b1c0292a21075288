# Quotes keep a comma in an item of --export, for the job and its steps. Only those around a whole item are taken off.
cat >job <<'JOB'
#!/bin/sh
echo "$SLURM_EXPORT_ENV: $A"
srun printenv A
JOB
for list in 'ALL,"A=1,2"' "ALL,A='1,2'" 'ALL,A={"key":"value"}'; do
  sbatch -Q -o 'out.%j' --export="$list" job
done
wait_empty
cat out.*
echo "a step's list does not reach the steps within it:"
srun --export=ALL,A=outer env A=inner srun --overlap printenv A
