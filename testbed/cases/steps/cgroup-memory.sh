# A job or step that outgrows its memory is never a success, and is told its limit. Not recorded from Slurm.
#conf: ProctrackType=proctrack/cgroup
#conf: TaskPlugin=task/cgroup,task/affinity
#file: files/confined/cgroup.conf
#file: files/confined/gres.conf
cat >hold.py <<'PY'
import sys, time
held = b"x" * (int(sys.argv[1]) << 20)
time.sleep(int(sys.argv[2]))
PY
show sbatch -Q -W -o within --mem=100 --wrap 'python3 hold.py 40 0'
show sbatch -Q -W -o over --mem=100 --wrap 'python3 hold.py 200 30; exit 0'
tail -1 over | grep -oE 'StepId=2.batch|of 100M|ask for more'
sbatch -Q -W -o step --mem=500 --wrap 'srun --mem=60 python3 hold.py 200 30 || echo srun failed'
grep -oE 'of 60M|srun failed' step | uniq
wait_accounted
show sacct -n -P -o jobid,state,exitcode
