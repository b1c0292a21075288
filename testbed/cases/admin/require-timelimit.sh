# Under require_timelimit a job needs a limit, and no update takes it away.
#conf: JobSubmitPlugins=require_timelimit
says "Time limit specification required" sbatch -p long --wrap true
says "Requested time limit is invalid" sbatch -p long -t unlimited --wrap true
job=$(sbatch --parsable -H -p long -t 5 --wrap true)
says "Requested time limit is invalid" scontrol update JobId="$job" TimeLimit=unlimited | tail -1
scontrol update JobId="$job" TimeLimit=9
show squeue -h -o %l
