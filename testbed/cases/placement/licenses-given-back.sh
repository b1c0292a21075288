# An operator takes licenses from a running job, and the next job gets them.
#user: root
hold() { as alice sbatch -Q "$@" --wrap 'exec sleep 300'; }
hold -L solver:2
wait_state 1 RUNNING
hold -L solver
wait_reason 2 Licenses
says "Access/permission denied" as alice scontrol update JobId=1 Licenses=solver:1
show scontrol update JobId=1 Licenses=solver:1
wait_state 2 RUNNING
scontrol show job 1 | fields JobState Licenses LicensesAlloc
show scontrol update JobId=1 Licenses=
scontrol show licenses solver | fields Used
scancel 1 2
wait_empty
scontrol show licenses solver | fields Used
