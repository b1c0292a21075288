# A list of QOS is refused if a flag rules out any of them, at the submit and in an update.
#user: root
#conf: AccountingStorageEnforce=associations,limits,qos
sacctmgr -i add qos high priority=10 >/dev/null
sacctmgr -i add qos booked flags=RequiresReservation >/dev/null
sacctmgr -i add qos share flags=Relative >/dev/null
sacctmgr -i add user alice account=root qos=normal,high,booked,share >/dev/null
eventually as alice sbatch --test-only -q high,share --wrap true
scontrol update PartitionName=long QOS=share
for list in high,booked high,share; do
  says "Invalid qos specification" as alice sbatch -H -q $list --wrap true
done
job=$(as alice sbatch --parsable -H -q high,normal --wrap true)
says "Invalid qos specification" as alice scontrol update JobId="$job" QOS=high,booked | tail -1
show squeue -h -o %q
