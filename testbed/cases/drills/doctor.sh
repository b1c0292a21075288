# drover doctor names a state disk that is nearly full, a node that is gone and a broken config, each with a remedy.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"

# finds STATUS PATTERN [OPTION...]
finds() {
  local said
  said=$(timeout 20 drover doctor "${@:3}")
  (($? >= $1)) && matches "$2" "${said//$'\n'/ }"
}
state_on_small_disk nr_inodes=2000
holds "control, the state disk is not named" not finds 0 StateSaveLocation
as bob timeout 20 drover doctor 2>/dev/null
echo "status for a user: $?"

fallocate -l 235M "$CLUSTER/disk/filler"
holds "little space is a warning" finds 1 'StateSaveLocation .* MiB free +Free space'
cat /dev/zero >>"$CLUSTER/disk/filler" 2>/dev/null
holds "none is critical" within 10 finds 2 'submits are refused'
rm "$CLUSTER/disk/filler"
touch "$CLUSTER/disk/"{1..1900}
holds "few inodes are a warning" finds 1 'StateSaveLocation .* inodes free +Remove files'

daemon kill n2
holds "a node that is gone is named" within 20 finds 1 'nodes on n2 +unreachable for .* slurmd'

echo 'MinJobAge=soon' >>"$SLURM_CONF"
holds "a broken config is named by its line" finds 1 "line $(wc -l <"$SLURM_CONF"): MinJobAge"

stop_controller
holds "no controller is critical" finds 2 'Start slurmctld'
