# Prologs are told the job's uid and tasks, and which heterogeneous job it is part of.
#user: root
#file: files/hook.sh
#conf: Prolog=/mnt/cluster/etc/hook.sh
#conf: PrologSlurmctld=/mnt/cluster/etc/hook.sh
mkdir "$CLUSTER/seen"
cd "$CLUSTER/seen"
echo "env >$PWD/\$SLURM_SCRIPT_CONTEXT-\$SLURM_JOB_ID" >"$CLUSTER/etc/hooks.sh"
as alice srun -Q -n1 true : -n2 true
fields SLURM_UID SLURM_JOB_NTASKS SLURM_HET_JOB_ID <prolog_slurmd-2
fields SLURM_HET_JOB_ID SLURM_HET_JOB_OFFSET <prolog_slurmctld-2
