# squeue leaves out hidden partitions unless asked, and with PrivateData the jobs of others.
#user: root
#conf: PrivateData=jobs
scontrol update PartitionName=long Hidden=YES
as alice sbatch -Q -H --wrap true
as alice sbatch -Q -H -p long --wrap true
as bob sbatch -Q -H --wrap true
ids() { echo "$*: $(as "$1" squeue -h -S i -o %i "${@:2}" | xargs)"; }
ids root; ids alice; ids alice --all; ids alice -j 2; ids bob -a; ids bob -u alice; ids bob -j 1,3
says "Invalid job id specified" as bob scontrol show job 1
