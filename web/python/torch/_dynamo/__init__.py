"""What scripts and PyTorch's Python code ask of Dynamo, which never runs here."""

import importlib
from typing import Any

import torch
from torch._dynamo import config, exc
from torch._refusals import unavailable
from torch.compiler import (
    allow_in_graph,
    assume_constant_result,
    disable,
    is_compiling,
    list_backends,
    reset,
    set_stance,
    substitute_in_graph,
)

disallow_in_graph = dont_skip_tracing = forbid_in_graph = nonstrict_trace = allow_in_graph
reset_code_caches, run = reset, disable


def is_dynamo_supported() -> bool:
    return True


def graph_break(msg: str = "") -> None:
    """There is no graph to break."""


def mark_dynamic(t: Any, index: Any = None, **hints: Any) -> None:
    """A compiled step takes any shape."""


maybe_mark_dynamic = mark_static = mark_static_address = mark_dynamic


def optimize(backend: Any = "inductor", **options: Any) -> Any:
    return torch.compile(backend=backend)


def __getattr__(name: str) -> Any:
    if name in ("eval_frame", "OptimizedModule"):  # which load `torch.nn`
        eval_frame = importlib.import_module("torch._dynamo.eval_frame")
        return eval_frame if name == "eval_frame" else eval_frame.OptimizedModule
    raise unavailable(f"torch._dynamo.{name}")


__all__ = [
    "assume_constant_result",
    "config",
    "disable",
    "exc",
    "is_compiling",
    "list_backends",
    "set_stance",
    "substitute_in_graph",
]
