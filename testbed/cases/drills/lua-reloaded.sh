# A changed job_submit.lua is picked up by itself, and one that does not load leaves the last good one in force.
#user: root
#conf: JobSubmitPlugins=lua
#file: files/drill.sh
#file: files/job_submit.lua
. "$CLUSTER/etc/drill.sh"

script=$CLUSTER/etc/job_submit.lua
comment() { squeue -h -j "$(submit alice --hold --wrap true)" -o %k; }
echo "at first: $(comment)"
sed -i 's/"seen"/"changed"/' "$script"
echo "after an edit: $(comment)"
for broken in 'function (' 'os.exit(3)' '-- no functions'; do
  echo "$broken" >"$script"
  echo "after $broken: $(comment)"
done
rm "$script"
echo "without the file: $(comment)"

cat >"$script" <<'LUA'
function slurm_job_submit(job) job.admin_comment = "vetted" return slurm.SUCCESS end
function slurm_job_modify(change, job)
  if change.name then change.comment = "was " .. job.name end
  if change.priority == slurm.INFINITE then slurm.log_user("ask the staff") return slurm.ESLURM_ACCESS_DENIED end
  return slurm.SUCCESS
end
LUA
id=$(submit alice --hold -J old --wrap true)
as alice scontrol update jobid="$id" name=new
squeue -h -j "$id" -o '%j, %k'
scontrol show job "$id" | fields AdminComment
holds "the script can refuse a release" matches 'permission denied: ask the staff' "$(as alice scontrol release "$id" 2>&1)"
