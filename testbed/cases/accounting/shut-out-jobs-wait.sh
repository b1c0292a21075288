# Under EnforcePartLimits=NO, a job that a partition's groups or accounts shut out is taken, and starts when the list changes.
#user: root
#conf: AccountingStorageEnforce=associations
#conf: PartitionName=club Nodes=n1 AllowGroups=lab
sacctmgr -i add account physics,other >/dev/null
sacctmgr -i add user carol account=physics >/dev/null
eventually as carol sbatch --test-only --wrap true
scontrol update PartitionName=long AllowAccounts=other
scontrol update PartitionName=gpu DenyAccounts=physics
for partition in club long gpu club,debug; do
  as carol sbatch -Q -J "${partition/,/+}" -p "$partition" --wrap 'sleep 100' 2>/dev/null || echo "$partition refuses"
done
eventually prints "RUNNING debug" squeue -a -h -t running -o '%T %P'
show squeue -a -h -S i -o '%j %T %P'
eventually prints $'PartitionConfig\nPartitionConfig' squeue -h -n long,gpu -o %r
scontrol update PartitionName=club AllowGroups=lab,carol
scontrol update PartitionName=long AllowAccounts=other,physics
eventually prints gpu squeue -a -h -t pending -o %j && echo "the others have started"
