# A signal, a suspend and a resume that are ordered while a node's agent is down take effect when it is back.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"
cd "$CLUSTER/home/alice"
job=$(submit alice -w n1 -o /dev/null --wrap "trap 'echo got >>signals' USR1; echo \$\$ >pid; $(until_exists finish)")
within 20 test -s pid
stopped() { [[ $(ps -o state= -p "$(<pid)") == T ]]; }
noticed() { (($(grep -c 'n1.* is disconnected' "$CLUSTER/log/slurmctld.log") > $1)); }

# while_away COMMAND...
while_away() {
  local before=$(grep -c 'n1.* is disconnected' "$CLUSTER/log/slurmctld.log")
  daemon stop n1
  within 20 noticed "$before"
  "$@"
  daemon start n1 9>&-
}
while_away as alice scancel --batch --signal=USR1 "$job"
holds "the signal arrives" within 20 test -s signals
while_away scontrol suspend "$job"
holds "the job stops" within 20 stopped
while_away scontrol resume "$job"
holds "the job goes on" within 20 not stopped
touch finish
holds "it completes" within 20 recorded_as "$job" COMPLETED
echo "signals in all: $(wc -l <signals)"
