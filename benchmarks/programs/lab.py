"""What the classifier lab should print. For native PyTorch only."""

import contextlib
import io
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import torch._dynamo  # which the optimizers import, and which must outlast the patch to `sys.modules`

from benchmarks.programs.meter import Figures


def _eagerly(step: Callable[[], Any]) -> Any:
    """Stands for `torch.compile`, with what the lab asks of a prepared step."""
    prepared = SimpleNamespace(run=lambda n: [step() for _ in range(n)], step=lambda done: done(step()))
    return SimpleNamespace(prepare=lambda: prepared)


def output(folder: str, frames: int) -> Figures:
    """Runs the example's own files, with every control as it starts."""
    ui = mock.MagicMock(
        checkbox=lambda label, value=False, **_: value,
        slider=lambda label, low, high, value, **_: value,
        select=lambda label, options, value=None, **_: options[0] if value is None else value,
        action=lambda label, **_: False,
        mouse=lambda: (0, 0, False),
    )
    with (
        mock.patch.dict(sys.modules, ui=ui),
        mock.patch.object(sys, "path", [folder, *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
        mock.patch.object(torch, "compile", _eagerly),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        update = runpy.run_path(str(Path(folder, "main.py")))["update"]
        for _ in range(frames):
            update()
    return {"output": printed.getvalue()}
