# Among a node's tasks a signal counts before any exit code. Among the nodes of a step, an exit code does.
step() {
  sbatch -Q -W -o /dev/null -n3 -w "$1" --wrap "srun $3 bash -c 'case \$SLURM_PROCID in $2 esac'; true"
}
for nodes in n1 'n[1-3]'; do
  step "$nodes" '0) exit 3;; 1) kill -TERM $$;;'
  step "$nodes" '0) exit 200;; 1) kill -KILL $$;; 2) exit 1;;'
  step "$nodes" '0) kill -TERM $$;; 1) kill -KILL $$;;'
done
wait_accounted
sacct -n -P -o jobid,state,exitcode,derivedexitcode | grep -v batch
