# A job that is requeued while it runs shows no exit. One that had failed shows its exit until it starts again.
job=$(sbatch --parsable --wrap 'touch up; sleep 100')
eventually test -e up
scontrol requeuehold "$job"
wait_state "$job" PENDING
scontrol show job "$job" | fields ExitCode Restarts
show squeue -h -j "$job" -O exit_code:5
job=$(sbatch --parsable --wrap '[ -e again ] && sleep 100; touch again; exit 3')
wait_state "$job" FAILED
scontrol requeuehold "$job"
wait_state "$job" PENDING
scontrol show job "$job" | fields ExitCode Restarts
scontrol release "$job"
scontrol update JobId="$job" StartTime=now
wait_state "$job" RUNNING
scontrol show job "$job" | fields ExitCode
