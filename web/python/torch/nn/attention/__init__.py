"""`torch.nn.attention`: the choice of kernel for `scaled_dot_product_attention`."""

import contextlib
import enum
from collections.abc import Iterator

from torchyard_client.core.machine import configure
from torchyard_client.core.modes import modes


class SDPBackend(enum.Enum):
    MATH = "math_sdp"
    FLASH_ATTENTION = "flash_sdp"
    EFFICIENT_ATTENTION = "mem_efficient_sdp"
    CUDNN_ATTENTION = "cudnn_sdp"


@contextlib.contextmanager
def sdpa_kernel(backends: SDPBackend | list[SDPBackend], set_priority: bool = False) -> Iterator[None]:
    allowed = [backends] if isinstance(backends, SDPBackend) else backends
    before = {backend: modes.settings.get(backend.value, True) for backend in SDPBackend}
    try:
        for backend in SDPBackend:
            configure(backend.value, backend in allowed)
        yield
    finally:
        for backend, enabled in before.items():
            configure(backend.value, enabled)
