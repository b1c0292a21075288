# A job that is cancelled while it waits keeps its reason, and a SLUID stands for a job's id.
held=$(sbatch --parsable --hold --wrap true)
dependent=$(sbatch --parsable -d "afterok:$held" --wrap true)
later=$(sbatch --parsable --begin=now+1hour --wrap true)
wait_reason "$dependent" Dependency
wait_reason "$later" BeginTime
scancel "$later" "$dependent" "$held"
wait_empty
squeue -h -t all -S i -o '%T %r'

running=$(sbatch --parsable -J named -o /dev/null --wrap 'sleep 100')
wait_state "$running" RUNNING
sluid=$(squeue -h -j "$running" -o %s)
squeue -h -j "$sluid" -o '%j %T'
scontrol show job "$sluid" | fields JobName
eventually prints named sacct -nPX -j "$sluid" -o jobname
scancel "$sluid"
wait_state "$running" CANCELLED
echo cancelled
