# One script can serve as the prolog and epilog of tasks and of srun, since SLURM_SCRIPT_CONTEXT says which it is.
#conf: TaskProlog=/mnt/cluster/home/alice/hook
#conf: SrunEpilog=/mnt/cluster/home/alice/hook
printf '#!/bin/sh\necho "$SLURM_SCRIPT_CONTEXT" >>%s/seen\n' "$PWD" >hook
chmod +x hook
srun -Q --prolog="$PWD/hook" --task-epilog="$PWD/hook" true
eventually prints 4 grep -c '' seen
sort seen
