# Reservations of cores, licenses and counted nodes, as scontrol and sinfo show them.
#user: root
reserve=(scontrol create reservation StartTime=2099-01-01T08:00 Duration=90)
show "${reserve[@]}" ReservationName=daily Nodes=n1 Users=alice,bob Flags=daily,magnetic Comment=hello
show "${reserve[@]}" ReservationName=solvers Licenses=solver:1 Groups=lab Flags=license_only,purge_comp=2:00
show "${reserve[@]}" ReservationName=counted NodeCnt=2 Features=amd Users=-carol
show scontrol update ReservationName=daily Users-=bob Duration=30 Flags-=magnetic
show scontrol show reservation
show sinfo -T
"${reserve[@]}" ReservationName=cores Nodes=n2 CoreCnt=2 Users=alice
scontrol show reservation cores | fields Nodes NodeCnt CoreCnt TRES
says "Duplicate reservation name" "${reserve[@]}" ReservationName=daily Nodes=n2 Users=root
says "Requested nodes are busy" "${reserve[@]}" NodeCnt=3 Users=root
says "Invalid time specified" scontrol create reservation StartTime=2020-01-01 Duration=1 Nodes=n3 Users=root
says "Requested reservation is invalid" scontrol update ReservationName=none Duration=3
