# The controller gives up root and is not held up by a user directory that hangs. sackd alone serves a login host.
# scontrol stops the daemons, and ping says so.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"
stop_controller
configure SlurmUser=carol
start_controller
# shellcheck disable=SC2046 # One word for each id.
echo "the controller's ids:" $(grep -E '^(Uid|Gid|Groups|CapPrm):' "/proc/$(pid_of slurmctld)/status")
holds "SlurmUser may drain a node" as carol scontrol update NodeName=n4 State=DRAIN Reason=drill
holds "another user may shut the daemons down" as alice scontrol shutdown
holds "a job runs as its own user" as alice sbatch --wait -o /dev/null --wrap '[ "$(id -un)" = alice ]'

echo "with a user directory that hangs for the controller"
stop_controller
unshare --mount daemon start slurmctld 9>&-
within 15 controller_answers
submit alice --hold --wrap true >/dev/null
beside_controller() { nsenter --mount --target "$(pid_of slurmctld)" "$@"; }
mkfifo -m 666 "$CLUSTER/directory"
beside_controller mount --bind "$CLUSTER/directory" /etc/group
submit bob --hold --wrap true >bob-submitted &
holds "  control, a look-up hangs" within 20 grep -qE 'wait_for_partner|fifo_open' /proc/"$(pid_of slurmctld)"/task/*/wchan
holds "  a known user's job runs" as alice timeout 20 sbatch --wait -o /dev/null --wrap true
holds "  the waiting user can list the queue" as bob timeout 20 squeue
beside_controller umount --lazy /etc/group
: <>"$CLUSTER/directory"
holds "  the waiting submit is accepted afterwards" within 20 test -s bob-submitted
wait

echo "on a login host"
# It has a /run of its own, where no other daemon's socket is.
login_host() {
  mount -t tmpfs tmpfs /run && hostname login
  sackd -D &>"$CLUSTER/log/sackd.out" &
  within 15 scontrol ping
  job=$(as alice timeout 20 sbatch --parsable --hold --wrap true)
# shellcheck disable=SC2046 # One word for each id.
  echo "  a submit through sackd is by" $(scontrol show job "$job" | mask | fields UserId AllocNode:Sid)
  holds "  another user may cancel it" as bob scancel "$job"
  kill $!
  holds "  sackd stops on SIGTERM" wait $!
}
unshare --mount --uts bash -c "$(declare -f); login_host"

show scontrol shutdown controller
holds "the controller exits" within 20 not alive slurmctld
holds "the agents stay" alive n1
show timeout 20 scontrol ping
start_controller
within 20 prints 0 bash -c 'sinfo -h -N -t no_respond | wc -l'
as alice timeout 20 sbatch -Q --wait -N3 -o /dev/null --wrap true
show scontrol shutdown
for daemon in slurmctld n1 n2 n3; do holds "$daemon exits" within 20 not alive $daemon; done
show timeout 20 scontrol ping
