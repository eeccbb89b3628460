"""Jobs on a GPU's confined engines. This file needs only PyTorch and msgpack."""

import json
from types import SimpleNamespace

import pytest
import torch

from support.jobs import noisy_training, op, ref
from support.pools import driving
from support.scripts import yard
from support.second_device import GPUS
from torchyard.wire import bundles
from torchyard.wire.catalog import OPTIMIZERS
from torchyard.wire.jobs import check_job, decode_job_reply, job_message, listed_losses, pieces

ROWS = [[0.5, -1.0, 2.0], [1.5, 0.25, -0.5], [-1.0, 1.0, 0.75], [0.1, 0.2, 0.3]]
WEIGHTS = [[0.5, -0.25, 0.125], [-0.75, 0.25, 0.5]]

REQUESTING = """
    import json
    model = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3))
    model, tokens = model.to(label), torch.randint(9, (32, 2)).to(label)
    generator = torch.Generator(label).manual_seed(1)
    optimizer = torch.optim.AdamW(model.parameters(), 0.05)

    def step():
        batch = tokens[torch.randint(32, (8,), generator=generator, device=label)]
        optimizer.zero_grad()
        loss = F.cross_entropy(model(batch) + torch.normal(0.0, 0.1, (8, 3), device=label), batch.sum(1) % 3)
        loss.backward()
        optimizer.step()
        return loss

    prepared, losses = torch.compile(step).prepare(), []
    prepared.run(5)
    prepared.request(8).save()
    prepared.run(8, on_progress=losses.extend)
    print(json.dumps(losses))
"""


@pytest.fixture(scope="module", params=GPUS)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def driver(device):
    with driving("local", device) as started:
        yield started


def train(driver, body, bundle=b"", step=0):
    """As the server has an engine do it. Gives the losses, the checkpoints by step and the last reply."""
    job = check_job(body, bundles.read_bundle(bundle))
    run, content = SimpleNamespace(losses=[], checkpoints={}, end={}), b""
    with driver.engine() as joined:
        joined.send(job_message(job | {"step": step, "bundle_bytes": len(bundle), "checkpoint_seconds": 0}))
        for piece in pieces(bundle):
            joined.send(piece)
        while not run.end.keys() & {"result", "error"}:
            run.end = decode_job_reply(joined.receive())
            step = run.end.get("step", step)
            run.losses += listed_losses(run.end.get("losses", b""))
            content += run.end.get("piece", b"")
            if "checkpoint" in run.end:
                run.checkpoints[step], content = content, b""
    return run


def classifying(labels, kind="SGD"):
    ops = [
        op("F.linear", ref("x"), ref("w"), out="scores"),
        op("F.cross_entropy", ref("scores"), ref("y"), out="loss"),
    ]
    return {
        "program": {"version": 1, "inputs": ["x", "y"], "parameters": ["w"], "ops": ops, "outputs": ["loss"]},
        "tensors": {"x": ROWS, "y": {"values": labels, "dtype": "int64"}, "w": WEIGHTS},
        "optimizer": {"kind": kind, "lr": 0.05},
        "steps": 8,
    }


KINDS = [
    pytest.param(kind, marks=() if kind in ("SGD", "Adam") else pytest.mark.long)
    for kind in OPTIMIZERS
    if hasattr(torch.optim, kind)
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_has_the_losses_of_native_pytorch_on_the_cpu(driver, kind):
    x, y, w = torch.tensor(ROWS), torch.tensor([0, 1, 1, 0]), torch.tensor(WEIGHTS, requires_grad=True)
    optimizer, expected = getattr(torch.optim, kind)([w], lr=0.05), []
    for _ in range(8):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(x @ w.T, y)
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    run = train(driver, classifying(y.tolist(), kind))
    assert run.losses == pytest.approx(expected, rel=1e-2 if kind == "Muon" else 1e-4), run.end  # in bfloat16
    assert not run.end["result"]["backend"].endswith("on CPU")


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_draws_goes_on_from_a_checkpoint_as_if_never_interrupted(driver, kind):
    body = noisy_training(10, {"kind": kind, "lr": 0.05})
    whole = train(driver, body)
    assert len(set(whole.losses)) == 10, whole.end
    step = max(whole.checkpoints)
    rest = train(driver, body | {"tensors": {}}, whole.checkpoints[step], step)
    assert rest.losses == pytest.approx(whole.losses[step:], rel=1e-5), rest.end


def test_a_bad_label_fails_a_job_with_its_value_and_its_operation(driver):
    run = train(driver, classifying([0, 1, 7, 0]))
    assert run.losses == []
    assert run.end["error"] == {
        "type": "IndexError",
        "message": "F.cross_entropy: Target 7 is out of bounds.",
        "field": "program.ops[1]",
    }


@pytest.mark.parametrize("label", ["cpu", "cuda"])
def test_a_prepared_step_with_a_generator_goes_on_as_a_job(driver, device, tmp_path, label):
    (printed,) = yard(f"    label = {label!r}{REQUESTING}", tmp_path, device).lines
    body, bundle = (
        json.loads((tmp_path / "job.json").read_text()),
        (tmp_path / "job.safetensors").read_bytes(),
    )
    run = train(driver, body, bundle)
    assert run.losses == pytest.approx(json.loads(printed), rel=1e-4), run.end
