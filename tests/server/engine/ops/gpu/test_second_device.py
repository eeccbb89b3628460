"""The second device has the habits of CUDA that the other tests rely on."""

import json

from support.scripts import in_fork
from support.second_device import trials


def test_it_refuses_the_whole_number_dtypes_that_cuda_lacks(tmp_path):
    assert in_fork(trials.save_dtype_gaps, tmp_path / "taken") == 0
    taken = json.loads((tmp_path / "taken").read_text())
    assert len(taken) > 30
    assert [name for name in taken if taken[name]] == []


def test_it_refuses_a_host_tensor_and_is_lost_after_a_bad_label():
    assert in_fork(trials.misuse) == 0
