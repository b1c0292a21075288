# A record is damaged in both copies: its job is named, a repair keeps the others, and no id is given out again.
#user: root
#file: files/drill.sh
. "$CLUSTER/etc/drill.sh"

# spoil TEXT: change the first place in each copy of the log that holds the text.
spoil() {
  local file at
  for file in "$CLUSTER"/state/drover/[ab]/log.*; do
    at=$(grep -abo "$1" "$file" | head -1 | cut -d: -f1)
    [[ -z $at ]] || printf '!' | dd of="$file" bs=1 seek="$at" conv=notrunc status=none
  done
}

running=$(submit alice -o /dev/null --wrap "$(until_exists finish); echo ran >>running")
within 20 queued_as "$running" RUNNING
before=$(submit alice --hold -o /dev/null --wrap 'echo ran >>before')
victim=$(submit alice --hold -J the-victim -o /dev/null --wrap true)
after=$(submit bob --hold -o /dev/null --wrap 'echo ran >>after')
holds "control, a sound folder verifies under a running controller" drover state verify
stop_controller
spoil the-victim

holds "the controller does not start" not start_controller
holds "its log names the job" grep -q "no record left: $victim\$" "$CLUSTER/log/slurmctld.out"
said=$(drover state verify)
echo "verify exits with $?"
note "$said"
holds "verify names the file and the job" matches "log.0+1, bytes.*no record left: $victim jobs" "$(xargs -d '\n' <<<"$said")"
holds "repair succeeds" drover state repair
holds "the damaged folder is kept" test -d "$CLUSTER"/state/drover.damaged-*/a
holds "the controller starts" start_controller
holds "a second repair has nothing to do" matches "nothing needs repair" "$(drover state repair)"
timeout 5 scontrol release "$before,$after"
as alice touch finish
within 20 queue_empty
echo "runs: $(cat "$CLUSTER"/home/alice/{running,before} "$CLUSTER/home/bob/after" | xargs)"

last=$(submit alice --hold -J the-last -o /dev/null --wrap true)
timeout 5 scancel "$last"
holds "the next id is a new one" test "$last" -gt "$after"
stop_controller
spoil the-last
rm "$CLUSTER"/state/drover/[ab]/manifest
note "$(drover state repair)"
holds "without the manifest either, the controller starts after a repair" start_controller
holds "it has its history" recorded_as "$before" COMPLETED
holds "the next id is a new one" test "$(submit alice --hold -o /dev/null --wrap true)" -gt "$last"
