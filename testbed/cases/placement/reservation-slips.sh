# A reservation is not deleted under a waiting job or made for an unknown account, and Nodes=ALL means all nodes.
#user: root
#conf: PartitionName=debug Nodes=n[1-2] Default=YES
sacctmgr -i add account physics >/dev/null
reserve=(scontrol create reservation StartTime=now+60minutes Duration=30 NodeCnt=1)
says "Invalid account" "${reserve[@]}" Accounts=phisics
show "${reserve[@]}" ReservationName=course Users=alice
show scontrol update ReservationName=course Nodes=ALL
scontrol show reservation course | fields Nodes Flags
as alice sbatch -Q --reservation=course -t 5 --wrap true
says "Requested reservation is in use" scontrol delete ReservationName=course
show scontrol update JobId=1 Reservation=
wait_state 1 COMPLETED
show scontrol delete ReservationName=course
