"""`torch.compiler`. Its hints and options change nothing here."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch._compiler_options import Options
from torch._jit_internal import unchanged
from torch._refusals import missing_from

from torchyard_client.compiled import hints

allow_in_graph = assume_constant_result = unchanged
config = Options("torch.compiler.config")


def compile(*args: Any, **kwargs: Any) -> Any:
    return torch.compile(*args, **kwargs)


def is_exporting() -> bool:
    return False


is_compiling = is_dynamo_compiling = hints.is_compiling


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    return unchanged if fn is None else fn


def nested_compile_region(fn: Any = None, **options: Any) -> Any:
    return disable(fn)


def substitute_in_graph(original_fn: Any, **options: Any) -> Any:
    return unchanged


def list_backends(exclude_tags: Sequence[str] = ("debug", "experimental")) -> list[str]:
    return ["inductor"] if "debug" in (exclude_tags or ()) else ["aot_eager", "eager", "inductor"]


class set_stance(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """A call, a context manager or a decorator. Every stance runs the Python."""

    def __init__(self, stance: str = "default", **options: Any) -> None:
        super().__init__()


def reset() -> None:
    """There is no compiled code to forget."""


cudagraph_mark_step_begin = reset
__getattr__ = missing_from(__name__)
