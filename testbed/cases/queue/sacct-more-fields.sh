# sacct's less common fields and filters, for a job with a GPU, a waiting array and a job that never ran.
sbatch -Q -p gpu -t 10 --gres=gpu:1 -C 'amd&ib' -n 2 -L solver:1 -e 'err-%j' --wrap true
wait_accounted
sbatch -Q -H -a 1-3 --exclusive --wrap true
sbatch -Q -H -t 20 --wrap true
scancel 3
eventually prints $'PENDING\nCANCELLED by 2001' eval 'sacct -X -n -P -j 2 -o state; sacct -X -n -P -j 3 -o state'
for field in AllocNodes AllocTRES Exclusive Licenses NNodes NodeList OverSubscribe ReqTRES Start StdErr StdIn StdOut \
  Suspended Timelimit TimelimitRaw; do
  echo "$field $(for job in 1 2 3; do sacct -n -P -j $job -o $field; done | mask | paste -sd '|')"
done
show sacct -X -n -P -j 1 --expand-patterns -o stdout,stderr
show sacct -X -n -P -j 2 --array -o jobid,jobidraw
# The job may have run across the turn of a second.
show sacct -j 1 -X -o jobid%2,uid%2,elapsed%4,start%8,alloctres | sed 's/00:00:0[0-9]/00:00:00/'
ids() { echo "$*: $(sacct -X -n -P -j 1 -o jobid "$@" | xargs)"; }
ids -k 10; ids -k 5; ids -k 5 -K 15; ids -C amd,ib; ids -C intel
sacct -o ALL -j 999
