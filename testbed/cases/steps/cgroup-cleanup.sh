# A job's cgroups outlast its agent and not the job, even if its supervisor is killed. Not recorded from Slurm.
#user: root
#conf: ProctrackType=proctrack/cgroup
#conf: TaskPlugin=task/cgroup,task/affinity
#file: files/confined/cgroup.conf
#file: files/confined/gres.conf
cat >"$CLUSTER/job.sh" <<'JOB'
#!/bin/bash
setsid sleep 300 &
grep -o 'drover_[^/]*/job_.*' /proc/self/cgroup | head -1 >group.$SLURM_JOB_ID
echo $PPID $! >pids.$SLURM_JOB_ID
until [ -e stop ]; do sleep 0.1; done
JOB
cd "$CLUSTER/home/alice" || exit
folders() { find /sys/fs/cgroup -name "$(cut -d/ -f1 group.1)" 2>/dev/null; }
as alice sbatch -Q -w n1 "$CLUSTER/job.sh"
as alice sbatch -Q -w n1 "$CLUSTER/job.sh"
eventually test -s pids.1 -a -s pids.2
cut -d/ -f2- group.1 group.2
[[ $(folders) ]] && echo "the cgroups are there"

# With the nursery gone too, only the cgroup still knows the first job's processes.
daemon kill n1
read -r supervisor stray <pids.1
kill -KILL "$(ps -o ppid= -p "$supervisor" | xargs)" "$supervisor"
daemon start n1
wait_state 1 FAILED
eventually test ! -d "/proc/$stray" && echo "the stray process is gone"
show squeue -h -o '%i %T'
touch stop
wait_state 2 COMPLETED
eventually prints "" folders && echo "nothing is left"
