"""The second device has the habits of CUDA that the other tests rely on."""

import json
import warnings

import pytest

from support.scripts import in_fork
from support.second_device import install


def _dtype_gaps(target):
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


def test_it_refuses_the_whole_number_dtypes_that_cuda_lacks(tmp_path):
    assert in_fork(_dtype_gaps, tmp_path / "taken") == 0
    taken = json.loads((tmp_path / "taken").read_text())
    assert len(taken) > 30
    assert [name for name in taken if taken[name]] == []


def _bad_label():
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


def test_it_refuses_a_host_tensor_and_is_lost_after_a_bad_label():
    assert in_fork(_bad_label) == 0
