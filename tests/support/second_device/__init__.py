"""A second device on the CPU build of PyTorch, which stands in for a CUDA GPU.

Its tensors are PrivateUse1 tensors over host memory, computed by the CPU's kernels. It has CUDA's habits
(`habits`), generators, autocast lists and graphs, and `driver` answers for it as `torch.cuda`. It cannot be
removed from a process, so tests install it in a fork, or in the engines of a real server.
"""

import os
from pathlib import Path

import pytest

SECOND = "second"
GPUS = [SECOND, pytest.param("cuda", marks=pytest.mark.gpu)]
"""A test with these as its devices runs on the second device everywhere, and for real under `pytest -m gpu`."""

_HERE = Path(__file__).parent


def install():
    """From now on, an engine in this process that opens "cuda" gets the second device."""
    from support.second_device import autocast, driver, generators, habits, nccl, recurrent, tensors
    from torchyard.engine.tensors import devices

    if devices.GPU.type != tensors.NAME:
        tensors.install(habits)
        for part in (generators, autocast, recurrent, driver, nccl):
            part.install()
        devices.GPU = tensors.DEVICE


def opened(device):
    """The name to give an engine in this process, for "cpu" or one of `GPUS`."""
    if device != SECOND:
        return device
    install()
    return "cuda"


def environment():
    """The variables under which the engines that a server or `torchyard run` starts have the second device."""
    folders = (_HERE / "site", _HERE.parents[1], _HERE.parents[2] / "server")
    return {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TORCHYARD_DEVICE": "cuda"}
