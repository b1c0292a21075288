# The lists of sacct and sshare add up when an option is repeated, except that of QOS.
#user: root
#conf: TrackWCKey=yes
sacctmgr -i add account physics,music >/dev/null
sacctmgr -i add qos high >/dev/null
sacctmgr -i add user alice account=physics qos=high >/dev/null
sacctmgr -i add user bob account=music fairshare=parent | tail -1
eventually prints $'music|bob\nphysics|alice' sshare -nPU -u alice,bob -o account,user
as alice sbatch -Q -J one -q high --wckey=red -C intel --wrap true
as bob sbatch -Q -J two -p long --wckey=blue -C "intel&ib" --wrap false
as carol sbatch -Q -J three -p gpu --wrap true
eventually prints $'COMPLETED\nFAILED\nCOMPLETED' sacct -nPX -o state
names() { echo "$*: $(sacct -nPX -o jobname "$@" | xargs)"; }
names -A physics -A music
names --name one --name three
names -r debug -r long
names -g alice -g bob
names -q high -q normal
names -W red -W blue
names -C ib -C intel
names -x "$(sacct -nPX --name one -o associd)" -x "$(sacct -nPX --name two -o associd)" | cut -d: -f2
names -S now-1hour -E now+1minutes -s CD -s F
show sshare -nP -A physics -A music -o account -o rawshares
show sshare -nPU -u alice -u bob -M testbed -o user
