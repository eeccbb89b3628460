"""Each example begins to train on a GPU, with no warning. This file needs only PyTorch and msgpack.

With `--long`, the other files here also train them to the end on the second device.
"""

import re

import pytest

from examples.playing import EXAMPLES, PRETRAINED, run_example, source_of
from support.scripts import native
from support.second_device import GPUS

pytestmark = pytest.mark.parametrize("device", GPUS)

ANIMATED = sorted(
    path.parent.name
    for path in EXAMPLES.glob("*/main.py")
    if "\ndef update(" in path.read_text() and path.parent.name not in PRETRAINED
)


def losses_in(lines, words="loss"):
    return [float(loss) for loss in re.findall(rf"{words} +([\d.]+)", "\n".join(lines))]


def begin_to_train(example, user):
    import torch

    def weights():
        found = []
        for value in vars(example).values():
            if isinstance(value, torch.nn.Module):
                found += value.parameters()
            elif isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf:
                found.append(value)
        return torch.cat([tensor.detach().flatten() for tensor in found])

    def hurry():
        """Two examples take their time, so that the eye can follow."""
        if hasattr(example, "moved_at"):
            example.moved_at -= 60
        example.frames_a_round = 1

    yield
    first = weights()
    yield from user.until(lambda: hurry() or not torch.equal(weights(), first), frames=100)
    yield from user.wait(4)  # which is past the warm-up of a step that is taken once a frame
    assert weights().isfinite().all()
    for name, value in vars(example).items():
        if type(value).__name__ == "PreparedStep":
            assert value.stats["reason"] in (None, "it is warming up"), (name, value.stats["reason"])


@pytest.mark.parametrize("name", ANIMATED)
def test_an_animated_example_moves_its_weights_and_is_refused_no_graph(tmp_path, device, name):
    assert "played to the end" in run_example(name, tmp_path, source=source_of(begin_to_train), device=device)


def test_the_plain_loop_has_natives_loss(tmp_path, device):
    lines = run_example("training_loop", tmp_path, device=device, steps=2)
    expected = native((tmp_path / "example.py").read_text()).lines
    assert losses_in(lines) == pytest.approx(losses_in(expected), abs=2e-4)
    assert lines[1:] == expected[1:]


def test_mixed_precision_begins_as_full_precision_does(tmp_path, device):
    lines = run_example("mixed_precision", tmp_path, "--steps", "3", device=device)
    full, mixed = losses_in(lines, "test loss")
    assert mixed == pytest.approx(full, rel=0.05)
