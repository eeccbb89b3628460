"""`torch.backends.cuda`: TF32 and the choice of attention kernel."""

import contextlib
from collections.abc import Callable, Iterator

from torch.backends._settings import setting

from torchyard_client.core.catalog import CATALOG
from torchyard_client.core.machine import configure
from torchyard_client.core.modes import modes


class _Matmul:
    allow_tf32 = setting("matmul.allow_tf32", False)
    fp32_precision = setting("matmul.fp32_precision", "none")


matmul = _Matmul()


def is_built() -> bool:
    return CATALOG["cuda"] is not None


def _switch(name: str) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    return lambda enabled: configure(name, bool(enabled)), lambda: bool(modes.settings.get(name, True))


enable_flash_sdp, flash_sdp_enabled = _switch("flash_sdp")
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _switch("mem_efficient_sdp")
enable_math_sdp, math_sdp_enabled = _switch("math_sdp")
enable_cudnn_sdp, cudnn_sdp_enabled = _switch("cudnn_sdp")


@contextlib.contextmanager
def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> Iterator[None]:
    """The old spelling of `torch.nn.attention.sdpa_kernel`."""
    wanted = {
        "flash_sdp": enable_flash,
        "math_sdp": enable_math,
        "mem_efficient_sdp": enable_mem_efficient,
        "cudnn_sdp": enable_cudnn,
    }
    before = {name: modes.settings.get(name, True) for name in wanted}
    try:
        for name, enabled in wanted.items():
            configure(name, bool(enabled))
        yield
    finally:
        for name, enabled in before.items():
            configure(name, enabled)
