# A job with a list of QOS starts under the highest one whose limits let it.
#user: root
#conf: AccountingStorageEnforce=associations,limits,qos
sacctmgr -i add qos high priority=10 maxjobsperuser=1 maxwall=30 >/dev/null
sacctmgr -i add qos low priority=1 maxjobsperuser=1 >/dev/null
sacctmgr -i add user alice account=root qos=normal,high,low >/dev/null
eventually as alice sbatch --test-only -q low --wrap true
submit() { as alice sbatch --parsable -q low,high -t 10 "$@" --wrap 'echo $SLURM_JOB_QOS; sleep 100'; }
list() { show squeue -h -S j -o '%j %T %q'; }
first=$(submit -J a) && wait_state "$first" RUNNING
second=$(submit -J b -o b.out) && wait_state "$second" RUNNING
third=$(submit -J c)
wait_reason "$third" QOSMaxJobsPerUserLimit
list
eventually grep . ~alice/b.out && cat ~alice/b.out
scancel "$first"
wait_state "$third" RUNNING
list
scancel -u alice
wait_empty
echo "too long for the higher one"
wait_state "$(submit -J d -t 50)" RUNNING
list
scancel -u alice
wait_accounted
show sacct -a -X -n -P -o jobname,qos,qosreq
