# Under OverSubscribe=FORCE an exclusive job shares its CPUs, but holds all GPUs of its node, and waits for them.
#conf: PartitionName=debug Nodes=n[1-4] Default=YES OverSubscribe=FORCE:2
submit() { sbatch --parsable -w n3 --mem=100 "$@"; }
submit -W -o out --exclusive --wrap 'echo $SLURM_CPUS_ON_NODE CPUs, GPUs $CUDA_VISIBLE_DEVICES' >/dev/null
cat out
whole=$(submit -o out --exclusive --gres=gpu:1 --wrap \
  'echo GPUs $CUDA_VISIBLE_DEVICES, in a step $(srun printenv CUDA_VISIBLE_DEVICES); sleep 100')
eventually grep step out && cat out
wait_state "$(submit --wrap true)" COMPLETED && echo "a job without a GPU runs beside it"
one=$(submit --gres=gpu:1 --wrap 'sleep 100')
wait_reason "$one" Resources && echo "one with a GPU waits"
scancel "$whole"
wait_state "$one" RUNNING
whole=$(submit --exclusive --wrap true)
wait_reason "$whole" Resources && echo "an exclusive job waits while a GPU is taken"
scancel "$one"
wait_state "$whole" COMPLETED
