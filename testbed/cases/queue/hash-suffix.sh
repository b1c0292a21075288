# A hash after a field's colon parts the columns, as any other sign does.
sbatch -Q -H -J held --wrap true
show squeue -O 'jobid:#,name:#,state:'
show sinfo -p gpu -O 'partition:#,nodes:'
