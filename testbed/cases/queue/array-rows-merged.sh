# squeue lists an array's waiting tasks in one row, also those that were changed, unless in their name or partition.
list() { echo "squeue $*"; squeue -h -o '%i %T %r %j %P %l' "$@" | LC_ALL=C sort; }
sbatch -Q -H -a 1-10 -t 10 --wrap true
scontrol update JobId='1_[2-3]' TimeLimit=3
scontrol update JobId=1_9 Name=other
scontrol update JobId=1_10 Partition=long
list
list -j 1_2
list -j 1_2,1_7
list -r -n wrap -p debug
show squeue -h -n wrap -p debug -o '%i %K %F'
scancel 1
wait_empty
job=$(sbatch --parsable -a 1-6%1 -t 10 --wrap 'sleep 100')
wait_state "${job}_1" RUNNING
eventually prints JobArrayTaskLimit squeue -h -t pending -o %r
scontrol hold "${job}_3" "${job}_5"
squeue -h -t pending -o '%K %r'
