# --mem-per-gpu=0 leaves a job with the default memory.
sbatch -Q -G1 --mem-per-gpu=0 --wrap 'sleep 300'
wait_state 1 RUNNING
scontrol show job 1 | fields AllocTRES
