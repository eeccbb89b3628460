"""What `torch.fx` asks to learn whether a compiler is at work. None ever is."""

from typing import Any

from torch._refusals import missing_from

__getattr__ = missing_from(__name__)


class TracingContext:
    @staticmethod
    def try_get() -> None:
        return None


def detect_fake_mode(inputs: Any = None) -> None:
    return None
