"""The switches for the compilers' logs. No compiler runs here, so those logs are empty."""

from typing import Any


def set_logs(**levels: Any) -> None:
    pass
