"""`torch.nn.attention`: the choice of kernel for `scaled_dot_product_attention`."""

import contextlib
import enum
from collections.abc import Iterator

from torch.backends.cuda import sdp_kernel as _sdp_kernel


class SDPBackend(enum.Enum):
    MATH = "math_sdp"
    FLASH_ATTENTION = "flash_sdp"
    EFFICIENT_ATTENTION = "mem_efficient_sdp"
    CUDNN_ATTENTION = "cudnn_sdp"


@contextlib.contextmanager
def sdpa_kernel(backends: SDPBackend | list[SDPBackend], set_priority: bool = False) -> Iterator[None]:
    allowed = [backends] if isinstance(backends, SDPBackend) else backends
    with _sdp_kernel(
        enable_flash=SDPBackend.FLASH_ATTENTION in allowed,
        enable_math=SDPBackend.MATH in allowed,
        enable_mem_efficient=SDPBackend.EFFICIENT_ATTENTION in allowed,
        enable_cudnn=SDPBackend.CUDNN_ATTENTION in allowed,
    ):
        yield
