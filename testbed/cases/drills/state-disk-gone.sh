# The state folder turns read-only, is unmounted, is replaced by an older copy or is removed: no job is lost, and work resumes by itself.
#user: root
#file: files/drill.sh
#file: files/own-disk.sh
. "$CLUSTER/etc/drill.sh"
. "$CLUSTER/etc/own-disk.sh"
state_on_own_disk

cover() { mount --bind -o ro "$state" "$state"; }
uncover() { umount -l "$state"; }
echo "read-only"
trouble read-only cover uncover

unmount() { umount -l "$state" && rm -r "$state/drover"; }
remount() { mount --bind "$CLUSTER/disk/mounted/state" "$state"; }
echo "unmounted"
trouble gone unmount remount

cp -a "$state/drover" "$CLUSTER/older"
rename() { mv "$state/drover" "$state/renamed"; }
bring_older() { cp -a "$CLUSTER/older" "$state/older" && mv "$state/older" "$state/drover"; }
echo "renamed, and an older copy put in its place"
trouble gone rename bring_older

echo "removed"
waiting=$(submit alice -o /dev/null --hold --wrap true)
rm -r "$state/drover"
holds "  it is written back" within 20 test -s "$state/drover/lock"
holds "  work resumes by itself" within 30 new_job_runs
daemon kill slurmctld
holds "  it starts again after a kill" start_controller
holds "  the job that waited is still there" queued_as "$waiting" PENDING
holds "  the start says that the last run was killed" grep -q 'ended uncleanly.*MiB of memory' "$CLUSTER/log/slurmctld.out"
