# One user's flood of requests slows no other user, and a bad message on the local socket is logged with its sender.
#user: root
#file: files/drill.sh
#file: files/runaway.py
. "$CLUSTER/etc/drill.sh"
socket=$(find /run/drover -name controller)

as alice python3 - "$socket" >/dev/null <<'PY'
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
connection.recv(4096)
PY
line=$(grep -h 'local socket' "$CLUSTER/log/slurmctld.out")
note "$line"
holds "the log names user, process, size, limit and protocol" \
  matches 'uid [0-9]+ \(alice\), pid [0-9]+ \(python3\).* 542393671 bytes .* limit of [0-9]+ bytes.*HTTP' "$line"

setpriv --reuid alice python3 "$CLUSTER/etc/runaway.py" "$socket" 200 >started &
within 20 grep -q running started
holds "another user's squeue answers within 1 s" squeue_within 1000
holds "another user's job runs" new_job_runs
holds "control, the flood went on throughout" kill $!
