"""The loss that the first example should print first. For native PyTorch only."""

import runpy
import sys
from unittest import mock

import torch

from benchmarks.programs.meter import Figures


def first_loss(entry: str) -> Figures:
    """Runs the example's own file, without its drawing and with a step that is not compiled."""
    drawing = {"ui": mock.Mock(), "plots": mock.Mock()}
    with mock.patch.dict(sys.modules, drawing), mock.patch.object(torch, "compile", lambda step: step):
        names = runpy.run_path(entry)
        loss, _ = names["train_step"](names["x"], names["y"])
    return {"loss": loss.item()}
