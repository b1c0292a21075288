"""What the workloads share: their size, and ways to run, wait for and time commands."""

import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Figures = Iterator[tuple[str, float]]
SHRINK = int(os.environ.get("SHRINK", 1))


def sh(command: str) -> str:
    return subprocess.run(["bash", "-ec", command], check=True, stdout=subprocess.PIPE, text=True).stdout


def call(*words: str) -> None:
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def elapsed_ms(*steps: Callable[[], object]) -> float:
    begun = time.perf_counter()
    for step in steps:
        step()
    return (time.perf_counter() - begun) * 1000


def median_ms(runs: int, *words: str) -> float:
    """A call that takes over half a minute is not made again."""
    times: list[float] = []
    while len(times) < runs and max(times, default=0) < 30_000:
        times.append(elapsed_ms(lambda: call(*words)))
    return statistics.median(times)


def wait_for(holds: Callable[[], bool], pause: float = 0.02) -> None:
    deadline = time.monotonic() + 900
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


def tally_script() -> Path:
    """Write job.sh, which adds one byte to the returned file each time it runs."""
    tally = Path("tally").resolve()
    tally.write_text("")
    Path("job.sh").write_text(f"#!/bin/sh\n#SBATCH -o /dev/null --mem=10 -t 5\nprintf . >>{tally}\n")
    Path("job.sh").chmod(0o755)
    return tally


def ms_per_job(jobs: int, submit: str) -> float:
    """Time from the first submission until every job has run, once."""
    tally = tally_script()
    cost = elapsed_ms(lambda: sh(submit), lambda: wait_for(lambda: tally.stat().st_size >= jobs))
    wait_for(lambda: sh("squeue -h") == "", 0.2)
    assert tally.stat().st_size == jobs, "a job ran twice"
    return cost / jobs


def first_instruction_ms(submit: Callable[[str], object]) -> float:
    """Median time from submitting a line of shell on an idle machine until that line runs."""
    os.mkfifo("started")
    starts = []
    for _ in range(20):
        time.sleep(random.uniform(0.1, 0.4))
        starts.append(elapsed_ms(lambda: submit("echo >started"), Path("started").read_text))
    return statistics.median(starts)


def ms_per_post(curl: str, api: str, jobs: int, clients: int) -> float:
    """Submits held jobs over REST, on kept connections."""
    job = {"script": "#!/bin/sh\ntrue", "environment": ["PATH=/usr/bin"], "current_working_directory": "/tmp"}
    Path("job.json").write_text(json.dumps({"job": job | {"hold": True, "time_limit": 5, "memory_per_node": 10}}))
    post = f"{curl} -Z --parallel-immediate --parallel-max {clients} --json @job.json"
    return elapsed_ms(lambda: sh(f"{post} '{api}/job/submit#[1-{jobs}]' &>/dev/null")) / jobs


def controller_megabytes() -> float:
    pid = Path(os.environ["CLUSTER"], "pids/slurmctld").read_text().strip()
    return int(sh(f"awk '/VmRSS/ {{print $2}}' /proc/{pid}/status")) / 1024
