# sacctmgr lists a reservation that has yet to begin, unless it is asked nothing or for an earlier time.
#user: root
scontrol create reservation Reservation=later StartTime=now+1day Duration=10 Users=alice Nodes=n4 Flags=maint >/dev/null
eventually prints later sacctmgr -n -P show reservation format=name
show sacctmgr -n -P show reservation
show sacctmgr -n -P show reservation name=later format=name,flags,nodename,tres
show sacctmgr -n -P show reservation start=now end=now+2days format=name
show sacctmgr -n -P show reservation end=now format=name
show sacctmgr -n -P show reservation start=now+3days format=name
