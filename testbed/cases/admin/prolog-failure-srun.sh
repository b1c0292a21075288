# srun names the node whose prolog failed, in a job of its own.
#user: root
#file: files/hook.sh
#conf: Prolog=/mnt/cluster/etc/hook.sh
echo '[ "$SLURMD_NODENAME" != n3 ] || exit 1' >"$CLUSTER/etc/hooks.sh"
as alice srun -w n3 touch ran 2>err || echo "srun fails"
grep -o -m1 'Prolog failure on node n3' err || cat err
as alice test -e ran || echo "nothing ran"
echo "on a node that is not the step's first"
echo '[ "$SLURMD_NODENAME" != n2 ] || exit 1' >"$CLUSTER/etc/hooks.sh"
as alice srun -w 'n[1-2]' sleep 300 2>err || echo "srun fails"
grep -o -m1 'Prolog failure on node n2' err || cat err
