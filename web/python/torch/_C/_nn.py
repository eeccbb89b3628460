"""The functions beneath `torch.nn.functional`."""

from typing import Any

from torchyard_client.core.conversion import parse_to
from torchyard_client.core.dispatch import namespace

globals().update(namespace(__name__))


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    device, dtype, non_blocking, _, memory_format = parse_to(*args, **kwargs)
    return device, dtype, non_blocking, memory_format
