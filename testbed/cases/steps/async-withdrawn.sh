# An srun --async that is told to end while its step waits takes the step back. Not recorded from Slurm.
sbatch -Q -n1 --wrap 'sleep 300'
wait_state 1 RUNNING
srun --jobid=1 --async sh -c 'until [ -e go ]; do sleep 0.1; done'
srun --jobid=1 --async touch withdrawn 2>/dev/null
state() { sacct -n -P -j "$1" -o state | tail -n 1 | cut -d' ' -f1; }
state 1.1
kill "$(pgrep -f '^srun --jobid=1 --async touch withdrawn$')"
eventually prints CANCELLED state 1.1 && echo "it is withdrawn"
touch go
srun --jobid=1 echo "the next step runs"
[ -e withdrawn ] || echo "the withdrawn one never ran"
