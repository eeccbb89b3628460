"""`torch.profiler`: the newer spelling of `torch.autograd.profiler`."""

import enum
from collections.abc import Iterable
from typing import Any

from torch._refusals import missing_from, refused
from torch.autograd import profiler
from torch.autograd.profiler import record_function

schedule, tensorboard_trace_handler = (
    refused(f"{__name__}.{name}", "profile the steps that you want, and print key_averages().table()")
    for name in ("schedule", "tensorboard_trace_handler")
)
__getattr__ = missing_from(__name__)


def kineto_available() -> bool:
    return True


class ProfilerAction(enum.Enum):
    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


class ProfilerActivity(enum.Enum):
    CPU = 0
    XPU = 1
    CUDA = 2


class profile(profiler.profile):
    def __init__(self, *, activities: Iterable[ProfilerActivity] | None = None, **options: Any) -> None:
        options.setdefault("use_cuda", activities is None or ProfilerActivity.CUDA in activities)
        super().__init__(**options)

    def start(self) -> None:
        self.__enter__()

    def stop(self) -> None:
        self.__exit__()

    def step(self) -> None:
        """Only a schedule, which is refused, would count steps."""


__all__ = ["ProfilerActivity", "profile", "record_function"]
