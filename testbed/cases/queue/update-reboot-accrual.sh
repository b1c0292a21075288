#user: root
#conf: RebootProgram=/bin/true
# A pending job's Reboot, and the time from which it gains by waiting.
as alice sbatch -Q -H --wrap true
says "denied" as alice scontrol update JobId=1 Reboot=1
for value in yes 0; do
  show scontrol update JobId=1 Reboot=$value
  scontrol show job 1 | fields Reboot
done
show as alice scontrol update JobId=1 ResetAccrueTime
scontrol show job 1 | fields AccrueTime
says "not supported" scontrol update JobId=1 ResetAccrueTime=1

sbatch -Q -w n1 --exclusive --wrap 'sleep 300'
wait_state 2 RUNNING
says "no longer pending" scontrol update JobId=2 Reboot=1
says "no longer pending" scontrol update JobId=2 ResetAccrueTime

sbatch -Q -w n1 --wrap true
accrues() { scontrol show job 3 | fields AccrueTime | grep '=2'; }
eventually accrues
before=$(accrues)
moves_on() { scontrol update JobId=3 ResetAccrueTime && [[ $(accrues) > $before ]]; }
eventually moves_on && echo "it accrues anew"
