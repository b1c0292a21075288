# A backup of a busy cluster is restored under running nodes: history and keys are back, and no job or id is used twice.
#user: root
#conf: MinJobAge=2
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"
forgotten() { [[ -z $(timeout 5 squeue -h -t all -j "$1" 2>/dev/null) ]]; }

old=$(submit alice -o /dev/null --wrap 'exit 3')
within 20 forgotten "$old"
lasting=$(submit alice -o /dev/null --wrap "$(until_exists restored); echo ran >>lasting")
ending=$(submit alice -o /dev/null --wrap "echo ran >>ending; $(until_exists saved)")
waiting=$(submit alice -o /dev/null -d "afterany:$ending" --wrap 'echo ran >>waiting')
within 20 queued_as "$ending" RUNNING
for _ in $(seq 100); do submit bob -o /dev/null --wrap true; done >/dev/null &
holds "backup succeeds under load" drover state backup "$CLUSTER/backup"
wait $!
holds "it holds the cluster key" cmp "$CLUSTER/backup/slurm.key" "$CLUSTER/etc/slurm.key"
as alice touch saved
within 20 recorded_as "$waiting" COMPLETED
last=$(submit alice -o /dev/null --wrap true)

holds "restore is refused under a running controller" not drover state restore "$CLUSTER/backup"
daemon kill slurmctld
rm -r "$CLUSTER/state/drover"
said=$(drover state restore "$CLUSTER/backup")
note "$said"
holds "restore names the job that may have run" matches "held.* $waiting\b" "$said"
holds "the controller starts" start_controller
holds "the nodes come back by themselves" within 20 new_job_runs
holds "history is back" prints 'FAILED|3:0' recorded "$old" state,exitcode
holds "the next id is a new one" test "$(submit alice -o /dev/null --wrap true)" -gt "$last"
as alice touch restored
holds "the job that ran throughout completes" within 20 recorded_as "$lasting" COMPLETED
holds "the job that ended meanwhile is held" within 20 prints JobHeldAdmin timeout 5 squeue -h -j "$ending" -o %r
echo "runs: $(cat "$CLUSTER"/home/alice/{lasting,ending,waiting} | xargs)"
