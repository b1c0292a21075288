# What real scripts hold: untidy directives, odd first lines, shell functions, and placeholders that were left in.
module() { echo "module $*"; }
export -f module
printf '%s\n' '#! /bin/bash -l ' '#SBATCH --job-name=run_%a   # name [of %j]' '' '##SBATCH --time=1' \
  '#SBATCH -N1 --tasks-per-node 2 -t 0-0:5 ' '#SBATCH --mem=2gb --mail-type=all --mail-user=me' '#SBATCH --partition=' \
  '#SBATCH --exclude=n1,n[3-4]' '#SBATCH --array=1-1 -o "%x.out" -e "%x.out"' '#SBATCH --cluster=testbed' \
  'module load $1; . ./settings; [ -w "$TMPDIR" ] && echo has TMPDIR' >job.sh
printf 'echo $SLURM_JOB_NAME $SLURM_NTASKS $SLURM_MEM_PER_NODE $SLURM_JOB_NODELIST $FROM_FILE >&2' >>job.sh
echo FROM_FILE=sourced >settings
show sbatch --wait job.sh gcc
cat ./*.out
for placeholder in '--account=[two words]' '--array=1-' '--array=liver,lung' '-N NODE'; do
  printf '#!/bin/sh\n#SBATCH %s\ntrue' "$placeholder" >left.sh
  sbatch -Q -H left.sh 2>/dev/null && echo "$placeholder is accepted" || echo "$placeholder is refused"
done
for time in 120:0:0 0-2 00-00:00:01 00:00:00 99:99:99; do
  echo "$time is $(squeue -h -o %l -j "$(sbatch --parsable -H -p long -t $time --wrap true)")"
done
