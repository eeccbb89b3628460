"""Small jobs: the simplest way to make a real engine do something. Needs only msgpack."""

import json
from types import SimpleNamespace


def job(*ops, steps=1):
    """A body whose program is `ops`, the last of which gives `out`, a single number."""
    return {"program": {"version": 1, "ops": list(ops), "outputs": ["out"]}, "steps": steps}


def op(name, *args, out="out"):
    return {"op": name, "args": list(args), "out": out}


RANDOM_NUMBER = job(op("torch.rand", []))

ENDLESS_OPERATION = job(
    op("torch.ones", [1, 1, 1500, 1500], out="image"),
    op("torch.max_pool2d", {"ref": "image"}, 750, 1, out="pooled"),  # 3e11 comparisons in one call
    op("torch.sum", {"ref": "pooled"}),
)

ENDLESS_STEPS = job(
    op("torch.ones", [200, 200], out="square"),
    op("torch.matmul", {"ref": "square"}, {"ref": "square"}, out="product"),
    op("torch.mean", {"ref": "product"}),
    steps=1_000_000,
)


def filling(mebibytes):
    return job(op("torch.ones", [mebibytes, 2**18], out="big"), op("torch.sum", {"ref": "big"}), steps=1000)


def ref(name):
    return {"ref": name}


def noisy_training(steps, optimizer=None):
    """Each step depends on the generator, on a buffer and on the optimizer's state, and never settles."""
    return {
        "program": {
            "version": 1,
            "inputs": ["target"],
            "parameters": ["w"],
            "state": ["mean"],
            "ops": [
                op("torch.randn", [8, 3], out="x"),
                op("torch.mean", ref("x"), 0, out="batch_mean"),
                op("Tensor.lerp_", ref("mean"), ref("batch_mean"), 0.1, out=None),
                op("torch.sub", ref("x"), ref("mean"), out="centred"),
                op("F.linear", ref("centred"), ref("w"), out="guess"),
                op("F.linear", ref("x"), ref("target"), out="y"),
                op("F.mse_loss", ref("guess"), ref("y"), out="loss"),
            ],
            "outputs": ["loss"],
        },
        "tensors": {"target": [[1, -2, 3], [0, 1, 0]], "w": [[0.5, 0, 0], [0, 0, 0.5]], "mean": [0, 0, 0]},
        "optimizer": optimizer or {"kind": "Adam", "lr": 0.05},
        "steps": steps,
        "seed": 7,
    }


def read_events(lines, until=lambda events: False):
    """Reads a job's event stream. Gives the `losses` and `states` heard, and the last `id`."""
    events, fields = SimpleNamespace(losses=[], states=[], id=None), {}
    for line in lines:
        if line:
            name, _, fields[name] = line.partition(": ")
        elif "data" in fields:
            data, events.id = json.loads(fields.pop("data")), fields["id"]
            events.losses += data.get("losses", [])
            events.states += [] if fields["event"] == "losses" else [data["state"]]
            if until(events):
                break
    return events
