# The whole text of scontrol show node, partition and licenses, and the ways to ask for it.
#user: root
steady() { mask | sed -E 's/(Arch|CPULoad|FreeMem|Version)=[^ ]*/\1=*/g; s/OS=.*/OS=*/; s/$/$/'; }
sbatch -Q -w n3 -n 3 --gres=gpu:1 -L solver --wrap 'sleep 300'
wait_state 1 RUNNING
scontrol update NodeName=n3 State=DRAIN Reason='new fans' Comment='rack 2' Extra=x
scontrol -d show node n3 | steady
scontrol create PartitionName=odd Nodes=n2 MinNodes=1 DenyAccounts=x Alternate=debug DefMemPerCPU=100 Exclusive=user
scontrol update part=odd Nodes+=n4 maxt=90
scontrol show partition odd | steady
scontrol -o show PartitionName=gpu | steady
show scontrol show lic
show scontrol show node n9
show scontrol show part nosuch
show scontrol show res
show scontrol show aliases n1
printf 'ping\noneliner\nshow licenses\nquit\nping\n' | scontrol
says "invalid keyword" scontrol frobnicate
says "invalid entity" scontrol show nothing
says "too few arguments" scontrol hold
says "No changes specified" scontrol update NodeName=n1
says "Nodes are ready for job 1" scontrol wait_job 1
