"""`torch.backends.cudnn`."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from torch.backends._settings import add_settings, setting

from torchyard_client.core.machine import facts

add_settings(__name__, enabled=True, benchmark=False, deterministic=False, allow_tf32=True)


class _Convolutions:
    fp32_precision = setting("cudnn.conv.fp32_precision", "tf32")


class _Recurrences:
    fp32_precision = setting("cudnn.rnn.fp32_precision", "tf32")


conv, rnn = _Convolutions(), _Recurrences()


def version() -> int | None:
    number: int | None = facts().get("cudnn")
    return number


def is_available() -> bool:
    return version() is not None


def is_acceptable(tensor: Any) -> bool:
    """`nn.RNNBase` asks this before moving its weights into one buffer, which a script cannot do."""
    return False


@contextlib.contextmanager
def flags(
    enabled: bool = False, benchmark: bool = False, deterministic: bool = False, allow_tf32: bool = True
) -> Iterator[None]:
    module = sys.modules[__name__]
    wanted = {
        "enabled": enabled,
        "benchmark": benchmark,
        "deterministic": deterministic,
        "allow_tf32": allow_tf32,
    }
    before = {name: getattr(module, name) for name in wanted}
    try:
        for name, value in wanted.items():
            setattr(module, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(module, name, value)
