# What a job of a tenth of a second read, wrote and held is counted exactly. Not recorded from Slurm, which samples.
sbatch -Q -W --wrap 'exec dd if=/dev/zero of=/dev/null bs=50M count=2 status=none'
wait_accounted
sacct -n -P -j 1.batch --units=M -o maxrss,maxvmsize,maxdiskread,maxdiskwrite | tail -1 |
  awk -F'|' '{ print "resident", ($1+0 >= 50 && $1+0 < 70), "virtual", ($2+0 >= 50), "read", int($3), "written", $4 }'
