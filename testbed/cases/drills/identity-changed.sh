# The cluster's name, port, state folder and user change with only the controller restarted, and no job or node suffers.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"
answers() { [[ $(timeout 2 scontrol ping 2>&1) == *"is UP"* ]]; }

running=$(submit alice -o /dev/null --wrap "$(until_exists finish)")
waiting=$(submit alice --hold -o /dev/null --wrap true)
within 20 queued_as "$running" RUNNING

configure ClusterName=renamed
holds "a new ClusterName needs no restart" timeout 20 scontrol reconfigure

for line in ClusterName=again SlurmctldPort=6820 "StateSaveLocation=$CLUSTER/moved" SlurmUser=carol; do
  echo "with a new ${line%%=*}"
  configure "$line"
  [[ $line == ClusterName=* ]] ||
    holds "  reconfigure asks for a restart" matches "${line%%=*} needs a restart" "$(timeout 20 scontrol reconfigure 2>&1)"
  stop_controller
  daemon start slurmctld 9>&-
  holds "  the controller restarts without a flag" within 15 answers
  holds "  control, it is in force" matches "^${line/=/ += }" "$(timeout 5 scontrol show config)"
  holds "  the waiting job is still there" queued_as "$waiting" PENDING
  holds "  a new job runs" new_job_runs
done
as alice touch finish
holds "the job that ran throughout completes" within 20 recorded_as "$running" COMPLETED
echo "nodes drained or down: $(timeout 5 sinfo -h -N -p debug -t drain,down -o %N | wc -l)"
