"""The workloads that HyperQueue can do too, under the same names. It runs in namespaces of its own.

PyPI's package has no `hq` command, so a submit is a call within this process and starts none. The server and the
workers are threads of this process. It keeps no journal, and no users apart.
"""

import json
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

from timing import Figures, call, elapsed_ms, first_instruction_ms, tally_script, wait_for


def job_of(tasks: int, *words: str, chained: bool = False) -> Any:
    job, before = Job(), list[Any]()
    for _ in range(tasks):
        before = [job.program(list(words), stdout=None, stderr=None, deps=before if chained else [])]
    return job


def ms_per_task(tasks: int, submit: Callable[[], object]) -> float:
    tally = tally_script()
    return elapsed_ms(submit, lambda: wait_for(lambda: tally.stat().st_size >= tasks)) / tasks


def throughput(client: Any) -> Figures:
    one, array = job_of(1, "./job.sh"), job_of(5000, "./job.sh")
    yield "separate jobs, submit to run, ms/job", ms_per_task(3000, lambda: [client.submit(one) for _ in range(3000)])
    yield "array tasks, submit to run, ms/task", ms_per_task(5000, lambda: client.submit(array))


def latency(client: Any) -> Figures:
    first = first_instruction_ms(lambda command: client.submit(job_of(1, "sh", "-c", command)))
    yield "sbatch to first instruction, ms", first
    chain = job_of(40, "./job.sh", chained=True)
    yield "afterok chain, ms/link", ms_per_task(40, lambda: client.submit(chain))


def main() -> None:
    # The server greets on standard output.
    figures = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    socket.sethostname("localhost")
    call("ip", "link", "set", "lo", "up")
    with tempfile.TemporaryDirectory(prefix="testbed-", dir="/var/tmp") as folder:
        os.chdir(folder)
        with LocalCluster(folder) as cluster:
            for _ in range(4):
                cluster.start_worker(WorkerConfig(cores=64))
            workload = {"throughput": throughput, "latency": latency}[sys.argv[1]]
            for pair in workload(cluster.client()):
                print(json.dumps(pair), file=figures, flush=True)


if __name__ == "__main__":
    main()
