"""Sentences that tell a user why their engine is gone."""

import signal

STOPPED = "The run was stopped."
SHUTTING_DOWN = "The server is shutting down. Run again once it is back."
OUT_OF_MEMORY = "The engine ran out of memory"
PARENT_DIED = "The engine was lost when the process that starts engines died. Run again to get a new one."


def describe_exit(status: int) -> str:
    """`status` is an exit code, or minus the number of the signal that killed the engine."""
    if status >= 0:
        return f"The engine stopped unexpectedly, with exit status {status}. The server's log may say why."
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    if -status == signal.SIGKILL:
        return f"The engine was killed ({name}), by someone on the server or because it ran out of memory."
    return f"The engine was ended by {name} ({signal.strsignal(-status)})."


def out_of_memory(limit_bytes: int) -> str:
    return (
        f"{OUT_OF_MEMORY}: it passed this server's limit of {limit_bytes // 2**20} MiB. "
        "Try a smaller batch or model, and keep fewer tensors."
    )


def expired(seconds: float) -> str:
    return f"The run expired: the server heard nothing from it for {seconds:g} seconds."
