# A node's prolog and epilog each run once although its agent is killed while they run.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"

cat >"$CLUSTER/etc/hook" <<HOOK
#!/bin/sh
echo \$SLURM_SCRIPT_CONTEXT \$SLURMD_NODENAME >>$PWD/entered
[ \$SLURM_JOB_NAME != broken ] || [ \$SLURM_SCRIPT_CONTEXT = epilog_slurmd ] || { echo no scratch disk; exit 1; }
until [ -e $PWD/\$SLURM_SCRIPT_CONTEXT ]; do /bin/sleep 0.1; done
HOOK
chmod +x "$CLUSTER/etc/hook"
configure "Prolog=hook" "Epilog=hoo*"
timeout 20 scontrol reconfigure

id=$(submit alice -w n1,n2 -N2 -o /dev/null --wrap 'echo ran >>ran')
holds "the job shows that it waits for the prolog" within 20 prints Prolog squeue -h -j "$id" -o %r
for context in prolog_slurmd epilog_slurmd; do
  within 20 grep -q "$context n1" entered
  daemon kill n1 && daemon start n1 9>&-
  touch $context
done
holds "the job completes" within 20 recorded_as "$id" COMPLETED
holds "the job leaves the queue" within 20 queue_empty
as alice cat ran
sort entered

holds "a step does not run after a failed prolog" not as alice timeout 20 srun -w n3 -J broken touch stepped
holds "and leaves no trace" test ! -e "$CLUSTER/home/alice/stepped"
holds "the reason has the prolog's last line" matches 'hook exited with status 1: no scratch disk' "$(sinfo -h -n n3 -o %E)"
