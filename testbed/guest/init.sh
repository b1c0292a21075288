#!/bin/busybox sh
# The emulated machine's only program. It starts slurmd as systemd would start a unit with Delegate=yes.
/bin/busybox --install -s /bin
export PATH=/bin SLURM_CONF=/etc/slurm/slurm.conf
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
chmod 755 /
chmod 1777 /tmp
cd /tmp || exit
hostname n3
ip link set lo up
echo '127.0.0.1 localhost n3' >/etc/hosts
printf 'root:x:0:0::/:/bin/sh\nalice:x:2001:2001::/tmp:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nalice:x:2001:\n' >/etc/group
for program in sacct sbatch sinfo slurmctld slurmd squeue srun; do ln -s drover /bin/$program; done
(umask 077 && head -c 64 /dev/urandom >/etc/slurm/slurm.key)
cat >$SLURM_CONF <<'CONF'
ClusterName=guest
SlurmctldHost=n3(127.0.0.1)
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
DefMemPerCPU=100
GresTypes=gpu
NodeName=n3 Sockets=2 CoresPerSocket=1 ThreadsPerCore=2 RealMemory=600 Gres=gpu:a100:2
PartitionName=main Nodes=ALL Default=YES
CONF

unit=/sys/fs/cgroup/slurmd.service
echo '+cpuset +memory' >/sys/fs/cgroup/cgroup.subtree_control
mkdir $unit
start_agent() {
  sh -c "echo 0 >$1/cgroup.procs && exec slurmd -D" >>/run/slurmd.log 2>&1 &
  agent=$!
}
await() {
  for _ in $(seq 200); do eval "$1" >/dev/null 2>&1 && return; sleep 0.2; done
  echo "never held: $1"
  tail /run/*.log
}
alice() { su alice -c "$1" 2>&1; }
left() { find $unit -mindepth 1 -type d | sed "s|$unit/||; s/n3_[0-9a-f]*/n3/" | sort; }

slurmctld -D >/run/slurmctld.log 2>&1 &
start_agent $unit
await 'sinfo -h -t idle -o %N | grep n3'
grep -o 'tracking: .*' /run/slurmd.log

echo '-- cores, which a job cannot widen, and its limits'
cat >look.sh <<'JOB'
#!/bin/sh
taskset f grep Cpus_allowed_list /proc/self/status
cd "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)" && grep . memory.max memory.swap.max ../memory.max
JOB
alice 'sbatch -Q -W -o cores --mem=64 look.sh; cat cores'

echo '-- binding over two sockets'
alice "srun -l -n2 -c2 --mem-bind=local sh -c 'echo \$(grep Cpus_allowed_list /proc/self/status; grep -om1 bind:. /proc/self/numa_maps)' | sort"
alice "srun -l -n2 --hint=nomultithread grep Cpus_allowed_list /proc/self/status | sort"

echo '-- devices'
opens='for device in full random; do head -c1 /dev/$device >/dev/null 2>&1 && echo opens $device; done; echo done'
for gpus in 0 1 2; do alice "srun --gres=gpu:$gpus sh -c '$opens'"; done

echo '-- memory'
alice "sbatch -Q -W -J hog -o hog --mem=40 --wrap 'dd if=/dev/zero of=/dev/null bs=90M count=1; exit 0'; echo exit \$?"
tail -1 hog | cut -d' ' -f2-
sacct -a -X -n -P --name=hog -o state,exitcode

echo '-- a restart of the agent, and a killed supervisor'
for name in lost kept; do
  alice "sbatch -Q -J $name --wrap 'setsid sleep 900 & echo \$PPID >$name; until [ -e stop ]; do sleep 0.3; done'"
done
await 'test -s lost -a -s kept'
kill -KILL "$agent" "$(cut -d' ' -f4 "/proc/$(cat lost)/stat")" "$(cat lost)"
wait "$agent" 2>/dev/null
start_agent $unit/drover_daemons
await '[ "$(squeue -h -o %j)" = kept ]'
await '[ "$(left | wc -l)" = 4 ]'
left
touch stop
await '[ -z "$(squeue -h)" ]'
sacct -a -X -n -P --name=lost,kept -o jobname,state
echo '-- left behind'
left
poweroff -f
