# --wrap in a directive is passed over, and the rest of its line counts.
printf '#!/bin/sh\n#SBATCH --wrap="echo wrapped" -J named\necho "script of $SLURM_JOB_NAME"\n' >job
show sbatch -Q -W -o out job
cat out
