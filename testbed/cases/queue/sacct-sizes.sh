# sacct --ncpus and --nnodes go by what a job was given, so they pass over one that waits.
sbatch -Q -N2 --wrap 'sleep 300'
wait_state 1 RUNNING
sbatch -Q -N4 --exclusive --wrap true
eventually prints $'RUNNING\nPENDING' sacct -nPX -o state
show sacct -nPX -o jobid --ncpus=2-4
show sacct -nPX -o jobid --nnodes=2-4
