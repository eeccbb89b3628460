"""The logic around CUDA graphs, on a CPU stand-in that has a graph's habits. tests/gpu has the real thing."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from torchyard.engine.context import Context
from torchyard.engine.describe import storage_key
from torchyard.engine.modes import Modes
from torchyard.engine.programs import Program
from torchyard.wire.messages import Mode


class Tape(TorchDispatchMode):
    """Like a graph, a capture leaves no effect, and a replay repeats its kernels on the same memory."""

    def run_watching(self, step):
        return step(), False

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        for tensor in tree_leaves((args, kwargs)):
            if isinstance(tensor, torch.Tensor):
                self.before.setdefault(storage_key(tensor), (tensor.data, tensor.detach().clone()))
        result = kernel(*args, **kwargs or {})
        made = [t.data for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        self.kernels.append((kernel, args, kwargs or {}, made))
        return result

    def capture(self, step):
        self.before, self.kernels = {}, (kernels := [])
        try:
            with self:
                outputs = step()
        finally:
            for tensor, saved in self.before.values():
                if tensor.is_contiguous():
                    tensor.copy_(saved)

        @torch.no_grad()
        def replay():
            for kernel, args, kwargs, targets in kernels:
                results = [t for t in tree_leaves(kernel(*args, **kwargs)) if isinstance(t, torch.Tensor)]
                for target, result in zip(targets, results, strict=True):
                    if storage_key(target) != storage_key(result):
                        target.copy_(result)
            return outputs

        return replay


def ref(name):
    return {"ref": name}


def train(driver, kind, settings_at, extra=()):
    source = {
        "version": 1,
        "inputs": ["x"],
        "parameters": ["w"],
        "optimizers": {"o": {"kind": kind, "groups": [{"params": ["w"], **settings_at(0)}]}},
        "ops": [
            {"op": "clear_grads", "args": [[ref("w")]]},
            *extra,
            {"op": "F.mse_loss", "args": [ref("w"), ref("x")], "out": "loss"},
            {"op": "backward", "args": [ref("loss")]},
            {"op": "step", "args": ["o"]},
        ],
        "outputs": ["loss"],
    }
    device = torch.device("cpu")
    context = Context(device, Modes(device), None, None, None)
    program, w = Program(source, context, driver), torch.zeros(3, requires_grad=True)
    state, seen, gradients = [], [], []
    for step in range(0, 30, 2):
        if step == 20:  # as `load_state_dict` would, move the state to new memory
            state = [[*entry[:3], entry[3].clone()] for entry in state]
        program.bind([torch.arange(3.0) + step, w], state)
        seen += program.run(2, [{"o": [settings_at(step + n)]} for n in range(2)])[1].tolist()
        state = [["o", 0, key, tensor] for key, tensor in program.optimizers["o"].state_of(0).items()]
        gradients.append(w.grad)
    context.modes.enter(Mode())
    return [*seen, *w.tolist(), *torch.cat(gradients).tolist()], program.stats()


@pytest.mark.parametrize(
    ("kind", "fixed", "captures"), [("SGD", {}, 1), ("SGD", {"momentum": 0.9}, 2), ("AdamW", {}, 2)]
)
def test_a_graph_adds_no_step_and_follows_new_inputs_rates_and_state(kind, fixed, captures):
    def settings_at(step):
        return {"lr": 0.1 / (1 + step), **fixed}

    numbers, stats = train(Tape(), kind, settings_at)
    assert numbers == pytest.approx(train(None, kind, settings_at)[0], rel=1e-5)
    assert (stats["replay"], stats["captures"]) == ("graph", captures)


@pytest.mark.parametrize(
    ("kind", "settings_at", "extra", "reason"),
    [
        ("SGD", lambda step: {"lr": 0.1, "momentum": 0.5 + step / 100}, [], "keep changing"),
        ("RMSprop", lambda step: {"lr": 0.1}, [], "no fused kernel"),
        (
            "SGD",
            lambda step: {"lr": 0.1},
            [{"op": "Tensor.mul_", "args": [ref("x"), 2]}],
            "writes to an argument",
        ),
        ("SGD", lambda step: {"lr": 0.1}, [{"op": "torch.tensor", "args": [1]}], "works on the host"),
    ],
)
def test_what_cannot_be_a_graph_is_replayed_flat_with_the_reason(kind, settings_at, extra, reason):
    numbers, stats = train(Tape(), kind, settings_at, extra)
    assert numbers == pytest.approx(train(None, kind, settings_at, extra)[0], rel=1e-5)
    assert stats["replay"] == "flat"
    assert reason in stats["reason"]
