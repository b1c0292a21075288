# Tasks can open their streams again by name, and a reader that hangs up ends the step.
srun -l -w 'n[1-2]' sh -c 'echo out >/dev/stdout; echo err >/dev/stderr' 2>err | sort
sort err
echo piped | srun cat /dev/stdin
srun -l -n2 -o 'out.%t' sh -c 'echo labelled | tee /dev/fd/1'
cat out.0 out.1
mkdir elsewhere
srun --chdir=elsewhere -o here sh -c 'basename "$PWD"'
cat here
timeout 60 srun -N2 yes 2>/dev/null | head -1
case ${PIPESTATUS[0]} in 0 | 124) echo "srun went on" ;; *) echo "srun has failed" ;; esac
wait_empty && echo "no job is left"
