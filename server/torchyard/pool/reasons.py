"""Sentences that tell a user why their engine is gone. Each limit gives the variable that sets it."""

import signal

from torchyard.engine.process import lifecycle
from torchyard.engine.system.limits import EngineLimits, size

STOPPED = "The run was stopped."
SHUTTING_DOWN = "The server is shutting down. Run again once it is back."
PARENT_DIED = "The engine was lost when the process that starts engines died. Run again to get a new one."
OUT_OF_MEMORY = "The engine ran out of memory"
DEVICE_FAILED = (
    "The GPU reported an error that no run can recover from. Other runs are not affected. "
    "Mend the script and run again."
)
NO_ROOM = "The GPU has no room for another run just now."
UNKNOWN_RUN = "The server does not know this run. It may have restarted; run again."
GAVE_MEMORY = "This run gave its memory to one that needed it, since it was not in use. Its variables are gone; run again."

# Why a run gave its seat.
AWAY = "its connection was down"
SCRIPT_OVER = "its code was no longer running"

_ENDED = "The run was ended"


def is_final(reason: str) -> bool:
    """Whether the same work would end in the same way on another engine."""
    return reason.startswith((OUT_OF_MEMORY, DEVICE_FAILED, _ENDED))


def as_final(reason: str) -> str:
    """The reason, in a form that `is_final` knows."""
    return f"{_ENDED} on the server. {reason}"


def describe_end(status: int, limits: EngineLimits, limit: str | None = None, name: str = "") -> str:
    """`limit` is the kind that the engine was ended for passing, and `name` the words for a limit on memory."""
    if limit == "memory":
        return f"{OUT_OF_MEMORY}: it passed {name}. Try a smaller batch or model, and keep fewer tensors."
    if limit == "offer":
        return GAVE_MEMORY
    if limit == "operation":
        return (
            f"{_ENDED}: one operation computed for longer than the limit of "
            f"{limits.operation_seconds:g} seconds ({limits.prefix}OPERATION_SECONDS). "
            "Try smaller tensors."
        )
    if status == lifecycle.MESSAGE_TOO_LARGE:
        return (
            f"{_ENDED}: a message was over the limit of {size(limits.message_bytes)} "
            f"({limits.prefix}MESSAGE_MIB)."
        )
    return describe_exit(status)


def describe_exit(status: int) -> str:
    """`status` is an exit code, or minus the number of the signal that killed the engine."""
    if status == lifecycle.DEVICE_FAILED:
        return DEVICE_FAILED
    if status == lifecycle.NO_ROOM:
        return NO_ROOM
    if status == lifecycle.OUT_OF_MEMORY:
        return f"{OUT_OF_MEMORY}."
    if status >= 0:
        return f"The engine stopped unexpectedly, with exit status {status}. The server's log may say why."
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    if -status == signal.SIGKILL:
        return f"The engine was killed ({name}), by someone on the server or because it ran out of memory."
    return f"The engine was ended by {name} ({signal.strsignal(-status)})."


def expired(seconds: float, prefix: str) -> str:
    return f"The run expired: it was idle for {_duration(seconds)} ({prefix}IDLE_SECONDS). Run again."


def abandoned(seconds: float) -> str:
    return (
        f"The run expired: its connection dropped, and did not come back within {_duration(seconds)} "
        "(TORCHYARD_RESUME_SECONDS). Run again."
    )


def idle(seconds: float) -> str:
    return f"it had been idle for {_duration(round(seconds))}"


def gave_seat(why: str) -> str:
    return f"This run gave its seat to one that was waiting, since {why}. Its variables are gone; run again."


def _duration(seconds: float) -> str:
    for unit, name in ((3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:.0f} {name}"
    return f"{seconds:g} second{'s' * (seconds != 1)}"


def turn_over(seconds: float, prefix: str) -> str:
    return (
        f"{_ENDED}: others were waiting, and it had had its turn of {seconds:g} seconds "
        f"({prefix}TURN_SECONDS). Run again to join the queue."
    )


def flooded(limit: int) -> str:
    return f"{_ENDED}: it sent more than the limit of {limit} frames at once, without waiting for answers."
