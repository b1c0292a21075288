# A job opens only the GPUs that it was given, which it numbers from zero. Not recorded from Slurm.
#conf: ProctrackType=proctrack/cgroup
#conf: TaskPlugin=task/cgroup,task/affinity
#file: files/confined/cgroup.conf
#file: files/confined/gres.conf
cat >look.sh <<'JOB'
#!/bin/bash
for device in full random; do head -c1 /dev/$device >/dev/null 2>&1 && opened+=" $device"; done
echo "opens:${opened- nothing}; CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-unset}"
JOB
chmod +x look.sh
show srun -w n3 ./look.sh
show srun -w n3 --gres=gpu:2 ./look.sh
sbatch -Q -w n4 --gres=gpu:1 -o first --wrap './look.sh; sleep 300'
eventually test -s first
sbatch -Q -W -w n4 --gres=gpu:1 -o second --wrap './look.sh; srun --gres=none ./look.sh'
cat first second
scancel -u alice
wait_empty
