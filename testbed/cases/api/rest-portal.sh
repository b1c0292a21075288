# slurmrestd takes what portals send: their own group, sizes with units, a free priority, and whole lists of limits.
#user: root
#file: files/rest.sh
#conf: AuthAltTypes=auth/jwt
#conf: AuthAltParameters=jwt_key=/mnt/cluster/state/jwt_hs256.key
as bob sbatch -Q -J bad --wrap 'exit 3'
wait_accounted
. "$CLUSTER/etc/rest.sh"
v=/slurm/v0.0.44 db=/slurmdb/v0.0.44
job() { jq -n "{job: {script: \"#!/bin/sh\\nexec sleep 600\", current_working_directory: \"$CLUSTER/home/alice\", environment: [\"PATH=/usr/bin\"], $1}}"; }
login alice
call POST $v/job/submit "$(job 'name: "own", user_id: "alice", group_id: "alice", memory_per_node: "2G", hold: true')"
fails POST $v/job/submit "$(job 'group_id: "bob"')"
call POST $v/job/submit "$(job 'name: "later", priority: {infinite: true}, memory_per_cpu: "500M", begin_time: 2100000000')"
call POST $v/job/2 '{"priority": {"infinite": true}}'
wait_state 2 RUNNING
show squeue -h -S i -o '%j %g %m %T'
call GET "$v/jobs/state?job_id=99"
pick .jobs

echo "== a state without times means now"
running() { call GET "$db/jobs?state=RUNNING" && pick '[.jobs[].name]'; }
only_own() { [[ $(running) == *'["own"]' ]]; }
eventually only_own
running
call GET "$db/jobs?state=FAILED&start_time=now-1hour&end_time=now"
pick '[.jobs[].name]'

echo "== accounts"
login root
sacctmgr -i add account physics grptres=cpu=4,node=2 >/dev/null
sacctmgr -i add user carol account=physics >/dev/null
call POST $db/associations '{"associations": [{"cluster": "testbed", "account": "physics", "user": "",
  "max": {"tres": {"total": [{"type": "cpu", "count": 8}]}}}]}'
call DELETE $db/user/carol
pick .removed_users
show sacctmgr -n -P show assoc account=physics format=user,grptres
