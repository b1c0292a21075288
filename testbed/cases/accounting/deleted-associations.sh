# WithDeleted and WithAssoc together list the associations that a user or an account had.
#user: root
#file: files/accounts.sh
. "$CLUSTER/etc/accounts.sh"
people
mgr add user alice account=chemistry
mgr add account optics
mgr add user bob account=optics
settled
# Slurm keeps a deleted association only if it has had a job.
for user in alice carol; do as $user sbatch -Q -A chemistry --wrap true; done
as bob sbatch -Q -A optics --wrap true
wait_accounted
mgr delete user carol
mgr delete user alice account=chemistry
list user alice,carol withassoc format=user,account
list user alice,carol withassoc withdeleted format=user,account
list user alice withassoc withdeleted format=account,defaultaccount
list account chemistry withassoc withdeleted format=account,user
mgr delete account optics
list account optics withassoc withdeleted format=account,user
