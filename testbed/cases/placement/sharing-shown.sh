# A job's OverSubscribe and Exclusive follow its partition, and once it runs, what it was given.
#conf: PartitionName=force Nodes=n1 OverSubscribe=FORCE:2
#conf: PartitionName=once Nodes=n2 OverSubscribe=FORCE:1
#conf: PartitionName=yes Nodes=n3 OverSubscribe=YES:2
for partition in force once yes; do
  for option in -n1 --oversubscribe --exclusive; do
    job=$(sbatch --parsable --hold -p $partition $option --wrap 'sleep 300')
    shown() { scontrol show job "$job" | fields OverSubscribe Exclusive | xargs; }
    echo "$partition $option, held: $(shown)"
    scontrol release "$job"
    wait_state "$job" RUNNING
    echo "$partition $option, running: $(shown)"
    scancel "$job"
  done
done
