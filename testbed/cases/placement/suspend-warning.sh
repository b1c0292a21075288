# A suspend sends SIGTSTP before SIGSTOP, so that a launcher can pass it on.
#user: root
#conf: PreemptParameters=suspend_grace_time=3
cd "$CLUSTER/home/alice" || exit
cat >work.py <<'WORK'
import os, signal, sys
def note(number, _):
    with open(sys.argv[1], "a") as log:
        print(signal.Signals(number).name, file=log)
for number in signal.SIGTSTP, signal.SIGCONT:
    signal.signal(number, note)
with open(sys.argv[1] + ".pid", "w") as file:
    print(os.getpid(), file=file)
while True:
    signal.pause()
WORK
is_stopped() { grep -q '^State:.T' "/proc/$(<"$1.pid")/status"; }
as alice sbatch -Q --wrap 'python3 work.py script & srun python3 work.py task'
for part in script task; do eventually test -s $part.pid; done
scontrol suspend 1
for part in script task; do eventually is_stopped $part; done
grep . script task
scontrol resume 1
for part in script task; do eventually grep -q CONT $part; done
grep . script task
