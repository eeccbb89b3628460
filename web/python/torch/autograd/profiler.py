"""The profiler's labels. No profiler runs here, so they mark nothing."""

from contextlib import ContextDecorator
from typing import Self


class record_function(ContextDecorator):
    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass
