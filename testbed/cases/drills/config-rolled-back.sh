# A change is planned, made, found in the log and rolled back, and the rollback holds until the file changes.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"
drover() { command drover "$@" 2>&1 | mask; }
array_limit() { timeout 5 scontrol show config | grep ^MaxArraySize | xargs; }

on_node=$(submit alice -w n4 --exclusive --no-requeue -o /dev/null --wrap "$(until_exists finish)")
in_partition=$(submit alice -p long -w n1 -o /dev/null --wrap "$(until_exists finish)")
within 20 queued_as "$on_node" RUNNING && within 20 queued_as "$in_partition" RUNNING
submit alice -p long --hold -o /dev/null --wrap true >/dev/null
submit alice --hold -o /dev/null --wrap true >/dev/null
scontrol update PartitionName=debug MaxTime=7

sed -e '1a MaxArraySize=777' -e '/^PartitionName=long/d; s/n\[3-4\]/n3/; s/\[17003-17004\]/17003/; s/n\[1-4\]/n[1-3]/' \
  "$SLURM_CONF" >new.conf
drover config plan new.conf
holds "the plan changes nothing" queued_as "$on_node" RUNNING
holds "a user may not roll back" matches 'permission denied' "$(as alice drover config rollback 2>&1)"

cp new.conf "$SLURM_CONF"
scontrol reconfigure 2>&1
drover config rollback | head -1
stop_controller && start_controller
echo "after a restart: $(array_limit)"
echo '# only a comment' >>"$SLURM_CONF"
scontrol reconfigure 2>&1
holds "the node that was removed is back" new_job_runs -w n4
configure MaxArraySize=888
stop_controller && start_controller
echo "after a change of the file: $(array_limit)"
drover config log | grep -E '^Version|MaxArraySize'
drover config rollback 9
as alice touch finish
