# A reservation cannot both replace its nodes and keep them.
#user: root
reserve=(scontrol create reservation ReservationName=r StartTime=now Duration=60 Users=alice)
says "flags should be used with the NodeCnt" "${reserve[@]}" Nodes=n1 Flags=REPLACE
says "flags should be used with the NodeCnt" "${reserve[@]}" Nodes=ALL Flags=REPLACE_DOWN
says "cannot be used with STATIC_ALLOC or MAINT" "${reserve[@]}" NodeCnt=1 Flags=REPLACE,STATIC_ALLOC
show "${reserve[@]}" NodeCnt=1 Flags=REPLACE
says "cannot be used with STATIC_ALLOC or MAINT" scontrol update ReservationName=r Flags+=MAINT
show scontrol update ReservationName=r Nodes=n3
scontrol show reservation r | fields Nodes Flags
