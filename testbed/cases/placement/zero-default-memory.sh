#conf: SelectTypeParameters=CR_Core_Memory
#conf: DefMemPerCPU=0
# With a default of nothing for each CPU, jobs that ask for no memory share a node.
for _ in 1 2; do sbatch -Q -w n1 --wrap 'srun echo step; sleep 300'; done
wait_state 1 RUNNING
wait_state 2 RUNNING
show squeue -h -S i -o '%i %m'
scontrol show job 1 | fields AllocTRES MinMemoryCPU MinMemoryNode
scontrol show node n1 | fields AllocMem
eventually grep -q step slurm-1.out
cat slurm-1.out
sbatch -Q -w n2 --mem-per-cpu=0 --wrap 'sleep 300'
wait_state 3 RUNNING
scontrol show node n2 | fields AllocMem
scontrol show config | grep DefMemPer
