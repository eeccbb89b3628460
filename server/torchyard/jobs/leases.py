"""Which server holds an unfinished job, where several share a database or one follows another.

A server holds its jobs for a term, and renews it. Another takes them over when the term is up, or at once
if it can see that the holder's process is gone. A holder that was wrongly given up does no harm: each of
its writes first checks that it still holds the job.
"""

import os
import secrets
import socket
import time

TERM_SECONDS = 30.0


def new_worker_name() -> str:
    return f"{secrets.token_hex(8)} {os.getpid()} {socket.gethostname()}"


def new_term() -> float:
    return time.time() + TERM_SECONDS


def is_abandoned(worker: str | None, held_until: float | None) -> bool:
    if worker is None or held_until is None or held_until < time.time():
        return True
    _, pid, host = worker.split(" ", 2)
    return host == socket.gethostname() and not _is_running(int(pid))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
