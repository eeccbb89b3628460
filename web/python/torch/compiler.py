"""`torch.compiler`. A compiled step runs its Python each time, so no compiler is ever at work."""

from typing import Any

from torch._jit_internal import unchanged

allow_in_graph = assume_constant_result = unchanged


def is_compiling() -> bool:
    return False


is_exporting = is_dynamo_compiling = is_compiling


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    return unchanged if fn is None else fn


def reset() -> None:
    """There is no compiled code to forget."""


cudagraph_mark_step_begin = reset
