# What scripts rely on in strigger: an empty listing, a quiet clear, and refusals.
#user: root
show strigger --get
strigger --set --node=n3 --down --program=/bin/true
show strigger --get --idle
show strigger --get --user=bob
show strigger --get --down
show as bob strigger --clear --id=1 --quiet
says "Access/permission denied" as bob strigger --clear --id=1
says "Invalid user" strigger --clear --user=nobody-here
says "You must specify a --jobid value" strigger --set --fini --program=/bin/true
says "Access/permission denied" strigger --set --up --program=/etc/passwd
show strigger --get --noheader
