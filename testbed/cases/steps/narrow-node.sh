# A step without a count of nodes wants a task on each of the job's, and is refused if one cannot hold it.
sbatch -Q -N2 -n5 -m plane=4 -w 'n[1-2]' --wrap 'sleep 300'
wait_state 1 RUNNING
scontrol -d show job 1 | grep -o 'CPU_IDs=[-0-9]*'
show srun --jobid=1 -n2 -c2 printenv SLURMD_NODENAME
