"""Stands in for torchvision's compiled libraries. The engine has the operators, and Pillow reads the pictures."""

import importlib
from functools import partial
from typing import Any

from torch._ops import define

from torchyard_client.core.dispatch import ask, run
from torchyard_client.transport.session import session


def _with_no_indices(name: str, *args: Any) -> tuple[Any, None]:
    """Compiled, these also give indices for their backward pass, which torchvision's functions drop."""
    return run(name, *args), None


def _nms(*args: Any) -> Any:
    if session.recorder is not None:
        session.recorder.refuse("calls nms, whose result's shape depends on values; call it on the results")
    return ask("nms", *args)


def register_operators() -> None:
    define("torchvision::nms", _nms)
    for name in ("box_iou_rotated", "deform_conv2d", "roi_align"):
        define(f"torchvision::{name}", partial(run, name))
    for name in ("ps_roi_align", "ps_roi_pool", "roi_pool"):
        define(f"torchvision::{name}", partial(_with_no_indices, name))


def _load_library(name: str) -> bool:
    """Only `torchvision.io` asks, for the library of its codecs."""
    for operator, function in importlib.import_module("torchvision._fast.codecs").OPERATORS.items():
        define(f"image::{operator}", function)
    return True


def _has_ops() -> bool:
    return True


def _check_cuda_version() -> int:
    return -1


def _assert_has_ops() -> None:
    """It always has."""
