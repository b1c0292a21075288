# A heterogeneous salloc counts the tasks of all components, and PACK is an older name for HET.
counts() { salloc -Q "$@" env | grep -E '^SLURM_(NTASKS|NPROCS)=' | sort | xargs; }
echo "both counted: $(counts -n2 -w n1 : -n3 -w n2)"
echo "the first: $(counts -n2 -w n1 : -w n2)"
echo "the second: $(counts -w n1 : -n3 -w n2)"
older='env | grep -E "^SLURM_(PACK_SIZE|(NTASKS|JOB_NODELIST)_PACK_GROUP_.)=" | sort | xargs'
echo "salloc: $(salloc -Q -n2 -w n1 : -n3 -w n2 sh -c "$older")"
echo "a step: $(salloc -Q -n2 -w n1 : -n3 -w n2 srun sh -c "$older" | uniq -c)"
sbatch -Q -W -o out -n2 -w n1 : -n3 -w n2 --wrap "$older"
echo "sbatch: $(cat out)"
