"""What the machine itself needs for the work of the other workloads, with no workload manager."""

import os
import socket
import statistics
import threading

from timing import SHRINK, Figures, call, elapsed_ms, first_instruction_ms, median_ms, ms_per_job, ms_per_post, sh

RECORD = bytes(512)


def flush_each_request(server: socket.socket, log: int) -> None:
    """Answers one connection, and parses nothing. Each request ends with a brace."""
    with server.accept()[0] as client:
        while received := client.recv(1 << 16):
            if not received.endswith(b"}"):
                continue
            os.pwrite(log, RECORD, 0)
            os.fdatasync(log)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def submit_and_run(log: int, *words: str) -> int:
    """A process in place of the command, a flush in place of the controller, and the program. Returns its pid."""
    call("/bin/true")
    os.pwrite(log, RECORD, 0)
    os.fdatasync(log)
    return os.posix_spawn(words[0], words, {})


def floor() -> Figures:
    yield "floor: start a process, ms", median_ms(300, "/bin/true")
    yield "floor: run job.sh under xargs, ms/job", ms_per_job(5000, "seq 5000 | xargs -P8 -n1 ./job.sh")
    separate = "seq 3000 | xargs -P4 -n1 /bin/true; seq 3000 | xargs -P8 -n1 ./job.sh"
    yield "floor: a process to submit, and job.sh, ms/job", ms_per_job(3000, separate)
    chain = "for _ in {1..400}; do j=$(/bin/true); done; for _ in {1..400}; do ./job.sh; done"
    yield "floor: the same one after the other, ms/link", ms_per_job(400, chain)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    syncs = [elapsed_ms(lambda: os.write(log, RECORD), lambda: os.fdatasync(log)) for _ in range(200)]
    yield "floor: append and fdatasync, ms", statistics.median(syncs)
    steps = [elapsed_ms(lambda: os.waitpid(submit_and_run(log, "/bin/true"), 0)) for _ in range(50)]
    yield "floor: a process, a flush and a task, ms", statistics.median(steps)
    first = first_instruction_ms(lambda command: submit_and_run(log, "/bin/sh", "-c", command))
    yield "floor: the same to a shell's first instruction, ms", first
    megabytes = 1024 // SHRINK
    sh(f"head -c {megabytes}M /dev/urandom >large")
    yield f"floor: copy and flush {megabytes:,} MB, ms", elapsed_ms(lambda: sh("cp large copy; sync -d copy"))
    sh("rm large copy")
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=flush_each_request, args=(server, log), daemon=True).start()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield "floor: one client's POST and fdatasync, ms", ms_per_post("curl -fs", url, 1000, 1)
