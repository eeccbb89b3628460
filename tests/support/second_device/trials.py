"""Tries the second device itself. Each of these installs it, and so is for a fork."""

import json
import warnings

import pytest

from support.second_device import install


def save_dtype_gaps(target):
    """For each entry of `op_db` with a whole-number dtype that CUDA lacks, whether the second device takes it."""
    warnings.simplefilter("ignore")
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    from support.second_device import tensors

    def moved(value):
        return tensors.mapped(value, lambda it: it.to(tensors.DEVICE) if torch.is_tensor(it) else it)

    def is_taken(entry, sample):
        try:
            entry(moved(sample.input), *moved(sample.args), **moved(sample.kwargs))
        except RuntimeError:
            return False
        return True

    samples = {
        f"{entry.full_name} {dtype}": (entry, [*entry.sample_inputs("cpu", dtype)][:8])
        for entry in op_db
        for dtype in (torch.int64, torch.uint8, torch.bool)
        if dtype in entry.dtypes and dtype not in entry.dtypesIfCUDA
    }
    install()
    taken = {name: all(is_taken(entry, it) for it in each) for name, (entry, each) in samples.items()}
    target.write_text(json.dumps(taken))


def misuse():
    import torch

    from support.second_device import tensors

    install()
    scores = torch.ones(1, 3, device=tensors.DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        scores + torch.ones(3)
    with pytest.raises(RuntimeError, match="device-side assert"):
        torch.nn.functional.cross_entropy(scores, torch.tensor([3]).to(tensors.DEVICE))
    with pytest.raises(RuntimeError, match="device-side assert"):
        scores + 1
