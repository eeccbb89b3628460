"""A replica's life: it joins its group, is confined, and only then hears from the run that it serves."""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from torchyard.engine.context import Context
from torchyard.engine.intrinsics.autograd import backward
from torchyard.engine.modes import Modes
from torchyard.engine.programs import Program
from torchyard.engine.replicas import parcels
from torchyard.engine.replicas.exchanges import Exchange
from torchyard.engine.replicas.group import Group
from torchyard.engine.tether import tether
from torchyard.wire import messages, replicas
from torchyard.wire.connection import Connection
from torchyard.wire.messages import Mode

_IGNORED_LABEL = -100


def serve(server: Connection, device: str, place: tuple[str, str], seal: Callable[[], list[str]]) -> None:
    try:
        group = Group(server, device, *place)
    except RuntimeError as error:
        server.send(messages.pack([replicas.FAILED, str(error)[:2000]]))
        server.receive()  # until it is ended, so that the reason is heard before the loss
        return
    server.send(messages.pack([replicas.JOINED, group.backend, seal()]))
    warnings.simplefilter("ignore")  # the script was given them when the step was recorded
    assembly, step = parcels.Assembly(), None
    while True:
        if (order := assembly.add(server.receive() or b"")) is None:
            continue
        try:
            if step is None:
                step, reply = _Share(order, group, torch.device(device)), {}
            else:
                reply = step.submit(order)
        except Exception as error:
            name, text = type(error).__name__, str(error)[:20_000]
            reply = {"error": [name, tether.refused_memory(name, text) or text]}
        for piece in parcels.pieces(reply):
            server.send(piece)


def _needs_a_script(*_: object) -> None:
    raise RuntimeError("A replica runs only a program")


def _refuse_ignored(labels: torch.Tensor) -> None:
    if not labels.is_floating_point() and (labels.long() == _IGNORED_LABEL).any():
        raise ValueError(
            f"A label is {_IGNORED_LABEL}, which the loss leaves out of its mean, so the replicas' means would "
            'not add up. Use reduction="sum", and divide by a number.'
        )


class _Share(Program):
    """The step on this replica's rows, with tensors of its own."""

    def __init__(self, order: dict[str, Any], group: Group, device: torch.device) -> None:
        super().__init__(order["program"], Context(device, Modes(device), *[_needs_a_script] * 3))
        self._graph = None  # an exchange waits for the others, which a CUDA graph cannot hold
        self._group = group
        self._exchange = Exchange(group, order["exchange"], order["sparsity"], order["shares"])
        self._written: list[str] = order["written"]
        self._held: dict[str, torch.Tensor] = {}
        self._trained: list[torch.Tensor] = []
        torch.manual_seed(order["seed"])

    def function_for(self, name: str) -> Callable[..., Any] | None:
        own: dict[str, Callable[..., Any]] = {"backward": self._backward, "refuse_ignored": _refuse_ignored}
        return own.get(name)

    def _backward(self, *arguments: Any) -> None:
        """What the gradients held before is the same everywhere already, and stays out of the exchange."""
        parameters = list(self.tensors("parameters").values())
        earlier = [parameter.grad for parameter in parameters]
        for parameter in parameters:
            parameter.grad = None
        backward(*arguments)
        self._trained = [parameter for parameter in parameters if parameter.grad is not None]
        self._exchange.after_backward([each.grad for each in parameters if each.grad is not None])
        for parameter, gradient in zip(parameters, earlier, strict=True):
            if gradient is not None:
                parameter.grad = gradient if parameter.grad is None else gradient.add_(parameter.grad)

    def step_flat(self) -> list[torch.Tensor]:
        outputs = super().step_flat()
        self._exchange.after_step(self._trained)
        return outputs

    def submit(self, order: dict[str, Any]) -> dict[str, Any]:
        self._context.modes.enter(Mode(grad=False))
        self._take(order["changed"])
        outputs, losses = self.run(order["count"], order["schedule"], order["keep_losses"])
        state = parcels.optimizer_state(self)
        state |= {parcels.gradient_key(name): each.grad for name, each in self.tensors("parameters").items()}
        self._held = {key: tensor for key, tensor in (self._held | state).items() if tensor is not None}
        state |= {name: self._held[name] for name in self._written}
        return {
            "outputs": [parcels.packed(output) for output in outputs],
            "losses": parcels.packed(losses),
            "state": {key: parcels.packed(each) for key, each in state.items()} if order["show"] else {},
            "bytes_sent": self._group.bytes_sent,
        }

    def _take(self, changed: dict[str, Any]) -> None:
        held = self._held
        for key, fields in changed.items():
            if fields is None:
                held.pop(key, None)
            elif key in held and key in self.source["parameters"]:
                held[key].data = parcels.unpacked(fields, self._context.device)
            else:
                held[key] = parcels.unpacked(fields, self._context.device)
        for name in self.source["parameters"]:
            held[name].requires_grad_().grad = held.get(parcels.gradient_key(name))
        state = [(*place, tensor) for key, tensor in held.items() if (place := parcels.optimizer_place(key))]
        self.bind([held[name] for name in self._arguments], state)
