# The order of squeue's lines, with and without --sort, and lines for each partition and each step.
sbatch -Q -J b -w n1 --wrap 'sleep 300'
sbatch -Q -J a -w n2 -t 5 --wrap 'sleep 300'
wait_state 1 RUNNING; wait_state 2 RUNNING
sbatch -Q -J d -H -t 50 --mem=2G --wrap true
sbatch -Q -J c -H -t 9 --mem=900 -a 1-2 --wrap true
ids() { echo "$*: $(squeue -h -o %i "$@" | xargs)"; }
ids; ids -r; ids -S -i; ids -S j; ids -S -t,j; ids -S l; ids -S -m,i; ids --start
ids --running-over=10; ids --running-under=10 -t R; ids --notme
show squeue -s -S i -o '%i %j %P %u %N %l'
sbatch -Q -H -p debug,long --wrap true
show squeue -h -j 5 -o '%i %P'
show squeue -h -j 5 -P -o '%i %P'
for indices in 1-11:2 1-13:2 7; do
  squeue -h -j "$(sbatch --parsable -H -a $indices --wrap true)" -o %i
done
SLURM_BITSTR_LEN=10 squeue -h -j 6 -o '%i %K'
