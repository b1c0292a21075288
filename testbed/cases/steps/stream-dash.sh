# A dash names srun's own stream, and the older variables name its files.
echo through | show srun -i - -o - cat
srun -o out -e - sh -c 'echo error >&2' 2>&1
echo text >in
SLURM_STDINMODE=in SLURM_STDOUTMODE=copy SLURM_STDERRMODE=errors srun sh -c 'cat; echo error >&2'
grep . ./*
