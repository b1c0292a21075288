# An operator gives a running job more licenses, and the next job waits for them.
#user: root
hold() { as alice sbatch -Q "$@" --wrap 'exec sleep 300'; }
hold -L solver
wait_state 1 RUNNING
show scontrol update JobId=1 Licenses=solver:2
scontrol show job 1 | fields JobState Licenses
scontrol show licenses solver | fields Used
hold -L solver
wait_reason 2 Licenses && echo "the next job waits"
scancel 1
wait_state 2 RUNNING
scontrol show licenses solver | fields Used
