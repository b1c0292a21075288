# drover why tells others no more than sacct does, and reads files with the rights of whoever asks.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"

printf '#!/bin/sh\n#sbatch -t 5\necho last-words >&2\nexit 2\n' >"$CLUSTER/job.sh"
out=$CLUSTER/home/alice/job.out
job=$(submit alice -o "$out" "$CLUSTER/job.sh")
within 20 recorded_as "$job" FAILED
chmod 600 "$out"
told() { matches "$2" "$(as "$1" timeout 10 drover why "$job" 2>&1)"; } # USER PATTERN

holds "control, alice reads her error output" told alice last-words
holds "control, alice reads the hint" told alice 'line 2'
holds "bob learns the verdict" told bob 'status 2'
holds "bob reads neither" not told bob 'last-words|line 2'
holds "control, root reads her error output" told root last-words

(umask 077 && echo root-secret >"$CLUSTER/secret")
as alice ln -sf "$CLUSTER/secret" "$out"
holds "a link to root's file shows alice nothing" not told alice root-secret
holds "nor does root quote it by accident" not told root root-secret

configure PrivateData=jobs
timeout 10 scontrol reconfigure
holds "under PrivateData, bob is told of no such job" told bob 'Invalid job id'
holds "control, alice still gets the verdict" told alice 'status 2'
