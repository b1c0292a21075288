# The drills that trouble the state folder's disk: an ext4 file system of 128 MB in a file, which vanishes with the cluster.

state=$CLUSTER/state

state_on_own_disk() {
  stop_controller
  capped_disk "$CLUSTER/disk" && truncate -s 128M "$CLUSTER/disk/image" && mkfs.ext4 -q "$CLUSTER/disk/image" &&
    mkdir "$CLUSTER/disk/mounted" && mount -o loop "$CLUSTER/disk/image" "$CLUSTER/disk/mounted" &&
    cp -a "$state" "$CLUSTER/disk/mounted/state" && mount --bind "$CLUSTER/disk/mounted/state" "$state" &&
    start_controller || { echo "could not move the state folder"; exit 1; }
}

refused_for() {
  local said
  said=$(as alice timeout 15 sbatch --hold -o /dev/null --wrap true 2>&1) && return 1
  note "$said"
  matches "$state.*$1" "$said"
}

# trouble CAUSE BREAK MEND: under a job that runs throughout, one that ends meanwhile, and one that waits.
trouble() {
  local tag lasting ending waiting controller
  tag=$(now_ms) controller=$(pid_of slurmctld)
  lasting=$(submit alice -o /dev/null --wrap "$(until_exists "mended-$tag")")
  ending=$(submit alice -o /dev/null --wrap "$(until_exists "broken-$tag"); exit 5")
  waiting=$(submit alice -o /dev/null --hold --wrap "echo ran >>waiting-$tag")
  within 20 queued_as "$lasting" RUNNING && within 20 queued_as "$ending" RUNNING
  "$2"
  as alice touch "broken-$tag"
  holds "  a refusal names the folder and the cause" within 30 refused_for "$1"
  holds "  squeue answers within 2 s" squeue_within 2000
  holds "  sacct answers" recorded_as "$lasting" RUNNING
  "$3"
  holds "  work resumes by itself" within 30 new_job_runs
  holds "  control, the controller was not restarted" test -d "/proc/$controller"
  daemon kill slurmctld
  holds "  it starts again after a kill" start_controller
  as alice touch "mended-$tag"
  timeout 5 scontrol release "$waiting"
  holds "  the job that ran throughout completes" within 20 recorded_as "$lasting" COMPLETED
  holds "  the job that ended meanwhile has its exit code" within 20 prints 'FAILED|5:0' recorded "$ending" state,exitcode
  holds "  the job that waited runs once" within 20 prints ran cat "$CLUSTER/home/alice/waiting-$tag"
}
