# sacct lists only the steps that ran within its time window.
at() { date -d "@$(($(SLURM_TIME_FORMAT=%s sacct -nP -j "$1" -o "$2") + $3))" +%FT%T; }   # STEP FIELD SECONDS
passed() { (($(date +%s) >= $(date -d "$1" +%s))); }
list() { echo "$1: $(sacct -nP -o jobid "${@:2}" | xargs)"; }
sbatch -Q --wrap 'srun true; until [ -e go ]; do sleep 0.1; done; srun true; sleep 300'
eventually prints COMPLETED sacct -nP -j 1.0 -o state
between=$(at 1.0 end 1)
eventually passed "$(at 1.0 end 2)"
touch go
eventually prints COMPLETED sacct -nP -j 1.1 -o state
eventually passed "$(at 1.1 end 1)"
list "all time" -j 1
list "from between the steps" -S "$between"
list "from the second in which the first ended" -S "$(at 1.0 end 0)"
list "up to between the steps" -S now-1hour -E "$between"
list "up to the second in which the last began" -S now-1hour -E "$(at 1.1 start 0)"
list "the first, from between the steps" -j 1.0 -S "$between"
list "running now" -s R
list "running since then" -s R -S "$between" -E now
scancel 1
wait_accounted
list "cancelled since then" -s CA -S "$between" -E now
list "cut to since then" -T -S "$between"
