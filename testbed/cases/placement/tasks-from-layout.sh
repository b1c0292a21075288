# A layout gives the number of tasks where the nodes are counted or named. For srun, only a layout of all three levels does.
#conf: NodeName=DEFAULT Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=16000
for options in {"",-N1,"-w n3","-w n[1-2]","-w n[1-2] -N1"}" --sockets-per-node=2" "-w n1 --threads-per-core=2" "-B 2" "-N2 -B 2:2" \
  "-w n[1-2] -B 2" {"",-N2,"-w n[1-2]"}" -B 2:2:1" "-N1 --sockets-per-node=2 --cores-per-socket=2 --threads-per-core=1"; do
  read -ra words <<<"$options"
  sbatch -Q -W -o out "${words[@]}" --wrap 'echo ${SLURM_NTASKS-unset}'
  echo "${words[*]}: sbatch $(cat out), srun $(srun "${words[@]}" echo | wc -l)"
done
