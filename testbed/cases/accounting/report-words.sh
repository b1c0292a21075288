# sreport takes names without a key, quoted lists, and an empty Users= for the accounts alone.
#user: root
#file: files/accounts.sh
. "$CLUSTER/etc/accounts.sh"
people
settled
for user in alice bob carol; do as $user sbatch -Q --wrap 'sleep 2'; done
wait_accounted
from=$(date -d '-2 hours' +%FT%H:00:00) to=$(date -d '+2 hours' +%FT%H:00:00)
# Slurm sums usage only when an hour ends, unless it is asked to.
sacctmgr -i rollup "$from" "$to" &>/dev/null
report() { sreport -n -P "$@" start="$from" end="$to" | cut -d'|' -f1,2 | sort; }
show report cluster AccountUtilizationByUser alice bob format=account,login
show report cluster UserUtilizationByAccount alice,carol format=account,login
show report user top bob format=account,login
show report cluster utilization testbed format=cluster
show report job SizesByAccount flatview testbed
show report cluster AccountUtilizationByUser users= format=account,login
show report cluster AccountUtilizationByUser 'accounts="physics,chemistry"' "users='bob,carol'" format=account,login
