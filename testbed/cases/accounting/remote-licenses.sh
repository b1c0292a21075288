# sacctmgr keeps remote licenses, of which jobs get the cluster's part less what is in use elsewhere.
#user: root
#file: files/accounts.sh
#conf: LicenseParameters=RemoteFuzzyMatch
. "$CLUSTER/etc/accounts.sh"
stock() { scontrol show licenses "$1" | fields Total Used Free Remote LastConsumed LastDeficit | xargs; }
shows() { eventually prints "$2" stock "$1" && echo "$1: $2"; }
hold() { as alice sbatch -Q -L "$1" --wrap 'exec sleep 300'; }
show sacctmgr -i add resource name=Nastran server=flex servertype=FlexLM type=license count=20 cluster=testbed allowed=50
mgr add resource ansys count=8 flags=absolute cluster=testbed allowed=3
mgr add resource spare count=1
show sacctmgr show resource
list resource withclusters
says "Nothing new added" sacctmgr -i add resource name=nastran server=flex count=20
says "Need to designate a resource count" sacctmgr -i add resource name=uncounted
says "more than 100% of a resource" sacctmgr -i modify resource name=nastran cluster=testbed set allowed=101
says "without specifying a cluster" sacctmgr -i modify resource name=nastran set allowed=10
says "Access/permission denied" as alice sacctmgr -i add resource name=mine count=1
shows ansys@slurmdb "Total=3 Used=0 Free=3 Remote=yes LastConsumed=0 LastDeficit=0"
scontrol show licenses -o | mask
echo "the server has handed out 15, of which 5 are of this cluster's part"
show sacctmgr -i modify resource name=nastran set lastconsumed=15
shows nastran@flex "Total=10 Used=0 Free=5 Remote=yes LastConsumed=15 LastDeficit=5"
hold nastran@flex:4
wait_state 1 RUNNING
hold nastran:6
wait_reason 2 Licenses
shows nastran@flex "Total=10 Used=4 Free=1 Remote=yes LastConsumed=15 LastDeficit=5"
echo "a job that needs none passes the one that waits"
show as alice srun -Q -N4 true
mgr modify resource name=nastran set lastconsumed=4
wait_state 2 RUNNING
shows nastran@flex "Total=10 Used=10 Free=0 Remote=yes LastConsumed=4 LastDeficit=0"
says "Invalid license specification" as alice sbatch -L nastran@flex:11 --wrap true
says "Invalid license specification" as alice sbatch -L spare@slurmdb --wrap true
show sacctmgr -i modify resource name=nastran cluster=testbed set allowed=100
shows nastran@flex "Total=20 Used=10 Free=10 Remote=yes LastConsumed=4 LastDeficit=0"
show sacctmgr -i delete resource name=ansys cluster=testbed
show sacctmgr -i delete resource name=nastran
list resource
names() { scontrol show licenses | fields LicenseName; }
eventually prints LicenseName=solver names
show squeue -h -o %T
