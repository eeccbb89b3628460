from math import inf, nan

import pytest
import torch

from safetensors.torch import load, save
from torchyard.federated.averaging import Average, check_model
from torchyard.http.problems import Problem


def average(updates):
    sums = Average(save(updates[0][1]))
    for samples, weights in updates:
        sums.add(save(weights), samples)
    return load(sums.result())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_floats_are_averaged_in_float64_and_rounded_as_pytorch_does(dtype):
    torch.manual_seed(0)
    updates = [(samples, {"w": (100 * torch.randn(40, 25)).to(dtype)}) for samples in (3, 1000, 70_001)]
    mean = sum(samples * each["w"].double() for samples, each in updates) / sum(n for n, _ in updates)
    assert torch.equal(average(updates)["w"], mean.to(dtype))


def test_whole_numbers_are_rounded_to_the_nearest_and_ties_to_even():
    def state(count, small, flags):
        return {
            "count": torch.tensor(count),
            "small": torch.tensor(small, dtype=torch.uint8),
            "flags": torch.tensor(flags),
            "empty": torch.zeros(0, 3),
        }

    result = average([(1, state(10, [255, 2, 6], [True, False])), (3, state(15, [255, 0, 0], [False, True]))])
    torch.testing.assert_close(result, state(14, [255, 0, 2], [False, True]), rtol=0, atol=0)


def test_the_largest_whole_numbers_keep_their_value_among_a_hundred_large_members():
    state = {"seed": torch.tensor([2**40 - 1, -(2**40) + 3])}
    assert torch.equal(average([(10**9 - 7 * each, state) for each in range(100)])["seed"], state["seed"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_masks_infinities_are_kept_and_no_others_are_taken(dtype):
    def state(*values):
        return {"mask": torch.tensor(values, dtype=dtype)}

    assert average([(1, state(0, -inf)), (3, state(4, -inf))])["mask"].tolist() == [3, -inf]
    for bad in (state(-inf, -inf), state(0, inf), state(0, 0), state(0, nan)):
        with pytest.raises(Problem) as refusal:
            average([(1, state(0, -inf)), (1, bad)])
        assert refusal.value.kind == "non-finite"


def test_an_update_that_fails_halfway_leaves_no_trace():
    def state(a, b):
        return save({"a": torch.tensor(a, dtype=torch.float64), "b": torch.tensor(b, dtype=torch.float64)})

    sums = Average(state(0, 0))
    sums.add(state(1, 2), 1)
    for bad in (float("nan"), 1e308):
        with pytest.raises(Problem, match=r"^b "):
            sums.add(state(50, bad), 10)
    assert sums.result() == state(1, 2)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "1 to 2000 tensors"),
        (b"PK\x03\x04 a checkpoint", "torch.load"),
        (save({"w": torch.ones(4)})[:-1], "not fully covered"),
        (save({"w": torch.ones(1, dtype=torch.complex64)}), "cannot be averaged"),
        (save({"w": torch.tensor(2**40)}), "too large"),
        (save({"w": torch.tensor(float("nan"), dtype=torch.bfloat16)}), "w holds NaN"),
    ],
    ids=range(6),
)
def test_a_model_that_cannot_be_averaged_is_refused(content, reason):
    with pytest.raises(Problem, match=reason):
        check_model(content)
