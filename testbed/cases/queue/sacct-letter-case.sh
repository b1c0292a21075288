# sacct finds a job's name in any letter case.
sbatch -Q -J MixedCase -o /dev/null --wrap true
wait_accounted
show sacct -XnP -o jobname --name=mixedcase
