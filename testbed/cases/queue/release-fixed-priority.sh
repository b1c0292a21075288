#user: root
# A release ends a priority that was fixed, also if the job is not held. A user's update by name is not for others' jobs.
sbatch -Q -J wanted --begin=now+1hour --wrap true
scontrol update JobId=1 Priority=5
show squeue -h -o %Q
scontrol release 1
fixed() { [ "$(squeue -h -o %Q)" = 5 ]; }
eventually eval '! fixed' && echo "it is worked out again"
as alice scontrol update JobName=wanted Comment=mine 2>/dev/null
echo "update: $?"
show squeue -h -o %k
