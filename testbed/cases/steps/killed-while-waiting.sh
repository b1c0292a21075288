# Running and waiting sruns that get a signal together leave no step behind.
cat >job <<'J'
#!/bin/bash
for pause in 0 0.001 0.002 0.003 0.005 0.01; do
  pids=()
  rm -f up
  for i in 1 2 3 4; do
    srun -n1 --exact sh -c 'touch up; exec sleep 100' 2>/dev/null &
    pids+=($!)
    until [ -e up ]; do sleep 0.1; done
  done
  sleep 0.5
  for pid in "${pids[@]}"; do kill "$pid"; sleep $pause; done
  wait
  timeout 20 srun -n1 true 2>/dev/null || { echo "the next step is blocked"; exit; }
done
echo "every next step ran"
J
sbatch -Q -W -o out -e errors -n1 job
cat out
