# What is not a step's caller is turned away from a node's port and logged, and steps go on.
# Slurm's log has other words, so this output is written by hand.
#user: root
printf 'GET / HTTP/1.1\r\n\r\n' >/dev/tcp/127.0.0.1/17001
eventually grep -q "refused 127.0.0.1.*this port is for Drover's steps" "$CLUSTER/log/slurmd-n1.log" && echo "HTTP is logged"
exec 7<>/dev/tcp/127.0.0.1/17001
as alice srun -w n1 echo "a mute caller holds nobody up"
