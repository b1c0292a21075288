# Updates that change nothing, or not all that they name, say so.
sbatch -Q -J wide -N2 --wrap 'sleep 300'
sbatch -Q -J wide -N2 -H --wrap true
wait_state 1 RUNNING
for job in 1 2; do
  says "Node count specification invalid" scontrol update JobId=$job NumNodes=0
done
says "No jobs with" scontrol update JobName=other Comment=x
says "no longer pending" scontrol update JobName=wide Partition=long
show scontrol update JobName=wide Comment=x
show squeue -h -S i -o '%i %D %k'
says "Invalid job id 0" scancel 0
