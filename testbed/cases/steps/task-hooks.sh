# The site's task hooks run around the user's, and --bcast runs a copy of the program.
#user: root
#conf: TaskProlog=/mnt/cluster/etc/task-prolog
#conf: TaskEpilog=/mnt/cluster/etc/task-epilog
hook() { printf '#!/bin/sh\necho "%s as $(id -un)" >>%s\n' "$2" "$CLUSTER/home/alice/log" >"$1"; chmod 755 "$1"; }
hook "$CLUSTER/etc/task-prolog" "site prolog"
hook "$CLUSTER/etc/task-epilog" "site epilog"
cd "$CLUSTER/home/alice"
hook before "user prolog"
hook after "user epilog"
hook task task
as alice srun --task-prolog="$PWD/before" --task-epilog="$PWD/after" ./task
wait_empty
cat log
printf '#!/bin/sh\nbasename "$0"\n' >program
chmod 755 program
as alice srun --bcast="$PWD/copy" ./program
stat -c '%U %a' copy
