# Named nodes outrank NodeCnt and stay named after one, and each node of a reservation of cores needs a core.
#user: root
reserve=(scontrol create reservation StartTime=now Duration=60 Users=alice Flags=OVERLAP)
says "Core count for reservation node list is not consistent" "${reserve[@]}" CoreCnt=2 Nodes=n1,n2,n3
says "Core count for reservation node list is not consistent" "${reserve[@]}" CoreCnt=1 NodeCnt=2
show "${reserve[@]}" ReservationName=three Nodes=n1,n2,n3 NodeCnt=2
show "${reserve[@]}" ReservationName=all Nodes=ALL NodeCnt=2
show "${reserve[@]}" ReservationName=grown Nodes=n1 NodeCnt=3
scontrol show reservation | fields Nodes Flags
show scontrol update ReservationName=grown NodeCnt=2
scontrol show reservation grown | fields NodeCnt Flags
