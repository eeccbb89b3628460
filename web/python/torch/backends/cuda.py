"""`torch.backends.cuda`: TF32 and the choice of attention kernel."""

from collections.abc import Callable

from torch.backends._settings import setting

from torchyard_client.core.catalog import CATALOG
from torchyard_client.core.machine import configure
from torchyard_client.core.modes import modes


class _Matmul:
    allow_tf32 = setting("matmul.allow_tf32", False)


matmul = _Matmul()


def is_built() -> bool:
    return CATALOG["cuda"] is not None


def _switch(name: str) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    return lambda enabled: configure(name, bool(enabled)), lambda: bool(modes.settings.get(name, True))


enable_flash_sdp, flash_sdp_enabled = _switch("flash_sdp")
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _switch("mem_efficient_sdp")
enable_math_sdp, math_sdp_enabled = _switch("math_sdp")
enable_cudnn_sdp, cudnn_sdp_enabled = _switch("cudnn_sdp")
