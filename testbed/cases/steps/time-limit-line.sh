# A job or step that is out of time is no success, even if it exits with 0. Not recorded from Slurm, where it is one.
polite='trap "exit 0" TERM; sleep 300 & wait'
{ sbatch -Q -W -t 1 -o job --wrap "$polite"; echo "sbatch exits with $?" >job.status; } &
wait_state 1 RUNNING
sbatch -Q -W -t 5 -o step --wrap "srun -t 1 sh -c '$polite' 2>step.err || echo srun fails"
wait
cat job.status step
tail -1 job | sed -E 's/^[^ ]* //; s/for 00:01:../for a minute/'
grep -o 'the step ran.*' step.err | sed -E 's/for 00:01:../for a minute/'
wait_accounted
show sacct -n -P -o jobid,state,exitcode
