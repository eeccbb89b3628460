"""What the runs train, once as a prepared step on an engine and once in native PyTorch.

`python -m benchmarks.load.models MODEL DEVICE SEED` is the native side. Once ready it prints a line, then
reads a number of seconds and of steps, trains on one thread until both have passed, and prints its losses.
"""

import json
import math
import sys
import time
from typing import Any, NamedTuple

from benchmarks.load.client import Client, Handle

LEARNING_RATE = 0.002
"""So low that the loss keeps falling, and a step that is lost or taken twice shows in all that follow."""


class Model(NamedTuple):
    batch: list[int]
    weights: list[list[int]]
    """A layer each: a convolution for four dimensions, else a linear one."""


MODELS = {
    "tiny": Model([16, 8], [[16, 8], [10, 16]]),
    "mlp": Model([64, 784], [[256, 784], [10, 256]]),
    "cnn": Model([64, 1, 28, 28], [[16, 1, 3, 3], [32, 16, 3, 3], [10, 800]]),
}


def _scale(shape: list[int]) -> float:
    return 1 / math.sqrt(math.prod(shape[1:]))


def program_of(model: Model) -> dict[str, Any]:
    ops: list[dict[str, Any]] = []

    def then(op: str, *args: Any) -> None:
        source = {"ref": ops[-1]["out"] if ops else "x"}
        ops.append({"op": op, "args": [source, *args], "out": f"h{len(ops)}"})

    names = [f"w{index}" for index in range(len(model.weights))]
    for name, shape in zip(names, model.weights, strict=True):
        if len(shape) == 4:
            then("torch.conv2d", {"ref": name})
            then("torch.max_pool2d", 2)
        else:
            then("torch.flatten", 1)
            then("F.linear", {"ref": name})
        if name != names[-1]:
            then("torch.relu")
    then("F.cross_entropy", {"ref": "y"})
    loss = ops[-1]["out"]
    return {
        "version": 1,
        "inputs": ["x", "y"],
        "parameters": names,
        "optimizers": {"sgd": {"kind": "SGD", "groups": [{"params": names, "lr": LEARNING_RATE}]}},
        "ops": [
            *ops,
            {"op": "clear_grads", "args": [[{"ref": name} for name in names]]},
            {"op": "backward", "args": [{"ref": loss}]},
            {"op": "step", "args": ["sgd"]},
        ],
        "outputs": [loss],
    }


class Trainer:
    """Makes the calls that `prepared.run` makes."""

    def __init__(self, client: Client, model: Model, seed: int) -> None:
        self.losses: list[float] = []
        self._client = client
        client.call("manual_seed", seed)
        x, y = client.make("torch.randn", model.batch), client.make("torch.randint", 10, model.batch[:1])
        self._arguments = [x, y]
        for shape in model.weights:
            weight = client.make("torch.randn", shape)
            client.call("Tensor.mul_", weight, _scale(shape))
            client.call("set_requires_grad", weight, True)
            self._arguments.append(weight)
        self._program = Handle(client.new_id())
        client.call("keep_program", {"data": program_of(model)}, self._program.id)

    def commands(self, steps: int) -> list[Any]:
        return self._client.commands("run_program", self._program, self._arguments, [], [], steps, True)

    def train(self, steps: int) -> None:
        loss, report = self._client.tensors_from(self.commands(steps))
        self.losses += self._client.floats(report, steps + 1)[1:]
        self._client.free(loss, report)


def train_natively(name: str, device: str, seed: str) -> None:
    import torch
    import torch.nn.functional as F

    torch.set_num_threads(1)
    torch.manual_seed(int(seed))
    model = MODELS[name]
    x, y = torch.randn(model.batch).to(device), torch.randint(10, model.batch[:1]).to(device)
    weights = [torch.randn(shape).mul_(_scale(shape)).to(device).requires_grad_() for shape in model.weights]
    optimizer = torch.optim.SGD(weights, lr=LEARNING_RATE)

    def step() -> torch.Tensor:
        h = x
        for weight in weights:
            h = F.max_pool2d(F.conv2d(h, weight), 2) if weight.ndim == 4 else F.linear(h.flatten(1), weight)
            h = h if weight is weights[-1] else h.relu()
        loss = F.cross_entropy(h, y)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return loss.detach()

    losses = [step() for _ in range(5)]
    print("ready", flush=True)
    seconds, steps = map(float, input().split())
    started, before = time.monotonic(), len(losses)
    while time.monotonic() - started < seconds or len(losses) < steps:
        losses.append(step())
    values = torch.stack(losses).tolist()
    print(json.dumps({"rate": (len(losses) - before) / (time.monotonic() - started), "losses": values}))


if __name__ == "__main__":
    train_natively(*sys.argv[1:])
