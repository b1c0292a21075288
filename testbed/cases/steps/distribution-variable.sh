# Without -m, a step inside a job is told cyclic if it has one task a node, else block. A job of srun is told nothing.
told='echo ${SLURM_DISTRIBUTION-unset}'
for options in -n1 -n2 -N2 "-N2 -n3" "-N2 --ntasks-per-node=1" "-N2 --ntasks-per-node=2" -c2 "-n1 -c2" "-N2 -n2 -c2" "-n2 -m cyclic"; do
  read -ra words <<<"$options"
  sbatch -Q -W -o out "${words[@]}" --wrap "$told; srun sh -c '$told' | uniq; srun -N1 -n1 sh -c '$told'"
  echo "$options: $(xargs <out); srun: $(srun "${words[@]}" sh -c "$told" | uniq)"
done
