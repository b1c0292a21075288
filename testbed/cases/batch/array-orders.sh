#user: root
# An order that suits only some tasks of an array holds for those, and fails.
sbatch -Q -a 0-5%2 --wrap "[ \$SLURM_ARRAY_TASK_ID = 0 ] || sleep 300"
wait_state 1_0 COMPLETED
wait_state 1_1 RUNNING
wait_state 1_2 RUNNING
says "Job has already finished" scontrol update JobId=1 Comment=seen
show scontrol update 'JobId=1_[1-4]' Nice=5
says "Job is no longer pending" scontrol update 'JobId=1_[1-5]' Partition=long
says "Invalid job id" scontrol hold '1_[3-9]'
show squeue -h -r -S i -o '%K %P %k %r'
says "Job is pending execution" scontrol suspend 1
show squeue -h -r -t suspended -S i -o %K
show scontrol suspend 1_2
show scancel '1_[0-1]'
# A task that was cancelled before its start is no obstacle.
job=$(sbatch --parsable -H -a 0-3 --wrap true)
scancel "${job}_1"
scontrol release "$job"
echo "release: $?"
