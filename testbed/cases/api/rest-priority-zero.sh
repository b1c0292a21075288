# Any user may submit with a priority of 0. It holds a job that comes over REST, and means nothing to sbatch.
#user: root
#file: files/rest.sh
#conf: AuthAltTypes=auth/jwt
#conf: AuthAltParameters=jwt_key=/mnt/cluster/state/jwt_hs256.key
. "$CLUSTER/etc/rest.sh"
login alice
call POST /slurm/v0.0.44/job/submit '{"job": {"priority": 0, "script": "#!/bin/sh\ntrue", "environment": ["A=b"],
  "current_working_directory": "'"$CLUSTER"'/home/alice"}}'
show squeue -h -o '%T %r %Q'
as alice scontrol release 1
wait_state 1 COMPLETED
show as alice sbatch --priority=0 --wrap true
wait_state 2 COMPLETED
