"""The functions beneath `torch.nn.functional`."""

from typing import Any

from torchyard_client.core.conversion import parse_to
from torchyard_client.core.dispatch import functions_in

globals().update(functions_in("nn", "torch._C._nn"))


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
    device, dtype, non_blocking, _, memory_format = parse_to(*args, **kwargs)
    return device, dtype, non_blocking, memory_format
