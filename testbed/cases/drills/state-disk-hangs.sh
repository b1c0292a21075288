# The state folder's disk stops answering: queries are answered, no job is lost, and work resumes by itself.
#user: root
#file: files/drill.sh
#file: files/own-disk.sh
. "$CLUSTER/etc/drill.sh"
. "$CLUSTER/etc/own-disk.sh"
state_on_own_disk

freeze() { fsfreeze --freeze "$CLUSTER/disk/mounted"; }
thaw() { fsfreeze --unfreeze "$CLUSTER/disk/mounted"; }
# A process that waits on a frozen disk cannot be killed.
trap 'thaw 2>/dev/null' EXIT
echo "frozen"
trouble "has not answered" freeze thaw
