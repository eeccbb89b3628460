"""A prepared step that is replayed as a CUDA graph gives what the plain step gives."""

import pytest

from support.scripts import native, yard
from support.second_device import GPUS
from support.waits import wait_inside_captures

pytestmark = pytest.mark.parametrize("device", GPUS)

# Fifteen submissions of two steps. Each has a new input and new settings, and the state moves once.
TRAINING = """
import copy
w = torch.zeros(3, requires_grad=True)
optimizer = torch.optim.{optimizer}

def step(x):
    optimizer.zero_grad()
    {extra}
    loss = F.mse_loss(w, x)
    loss.backward()
    optimizer.step()
    return loss

n = 0
prepared = torch.compile(step).prepare(torch.zeros(3)) if hasattr(torch, "yard") else None
for n in range(15):
    if n == 10:
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    optimizer.param_groups[0].update(lr=0.1 / (1 + n), **{settings})
    with torch.inference_mode({inference}):
        x = torch.arange(3.0) + n
    for _ in range(2):
        loss = prepared.step(None, x) if prepared else step(x)
        print(loss.item(), *w.tolist(), *w.grad.tolist())
print(prepared and "{{replay}} {{captures}} {{reason}}".format(**prepared.stats))
"""


def numbers(lines):
    return [float(word) for line in lines for word in line.split()]


def train(device, optimizer="SGD([w])", settings="{}", extra="", inference=False):
    source = TRAINING.format(optimizer=optimizer, settings=settings, extra=extra, inference=inference)
    *ours, stats = yard(source, device=device).lines
    expected = native(source.replace("inference_mode(True)", "no_grad()")).lines[:-1]
    assert numbers(ours) == pytest.approx(numbers(expected), rel=1e-4, abs=1e-6)
    return stats


@pytest.mark.parametrize(
    ("optimizer", "captures"), [("SGD([w])", 1), ("SGD([w], momentum=0.9)", 2), ("AdamW([w])", 2)]
)
def test_a_graph_adds_no_step_and_follows_new_inputs_rates_and_state(device, optimizer, captures):
    assert train(device, optimizer) == f"graph {captures} None"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"optimizer": "SGD([w], momentum=0.5)", "settings": "{'momentum': 0.5 + n / 100}"}, "keep changing"),
        ({"optimizer": "RMSprop([w])"}, "no fused kernel"),
        ({"extra": "x.mul_(2)"}, "writes to an argument"),
        ({"extra": "x = x + torch.tensor([1.0, 2.0, 3.0])"}, "works on the host"),
        ({"extra": "x = x + torch.histogram(x, 3).hist"}, "waits for the device"),
    ],
)
def test_what_cannot_be_a_graph_is_replayed_flat_with_the_reason(device, options, reason):
    stats = train(device, **options)
    assert stats.startswith("flat")
    assert reason in stats


def test_a_number_that_keeps_changing_is_not_left_behind_in_a_graph(device):
    assert not train(device, extra="x = x * (1 + n / 8)").startswith("python")


def test_an_input_made_in_inference_mode_is_taken(device):
    assert train(device, extra="x = x.clone()", inference=True) == "graph 1 None"


def test_draws_and_the_cache_work_after_a_capture_has_failed(device):
    source = """
        w = torch.zeros(3, device="cuda", requires_grad=True)
        optimizer = torch.optim.SGD([w], 0.1)

        def step():
            optimizer.zero_grad()
            loss = (w - torch.rand(3, device="cuda")).square().sum()
            loss.backward()
            optimizer.step()
            return loss

        prepared = torch.compile(step).prepare()
        prepared.run(10)
        print(prepared.stats["reason"].partition(":")[0])
        torch.cuda.empty_cache()
        print(0 <= torch.rand((), device="cuda").item() < 1, bool((w > 0).all()))
    """
    run = yard(source, device=device, before=wait_inside_captures)
    assert run.lines == ["the step could not be captured", "True True"]
