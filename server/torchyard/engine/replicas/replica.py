"""A replica's life: it joins its group, is confined, and only then hears from the run that it serves."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.autograd import backward
from torchyard.engine.ops.modes import Modes
from torchyard.engine.programs.program import Program
from torchyard.engine.replicas import messages, step_state
from torchyard.engine.replicas.exchanges import Exchange
from torchyard.engine.replicas.group import Group, whereabouts
from torchyard.engine.replicas.shard import OPERATIONS, Shard
from torchyard.engine.system.confinement import confine_calls, confine_files
from torchyard.engine.system.heartbeat import heartbeat
from torchyard.engine.tensors.devices import open_device
from torchyard.wire import replicas
from torchyard.wire.connection import Connection
from torchyard.wire.messages import Mode, pack, unpack


def serve(server: Connection, device: str, libraries: Sequence[str], *, confined: bool) -> None:
    rank, size, why_gloo = unpack(server.receive() or b"")
    place, gaps = whereabouts(), ["Confinement is switched off."]
    if confined:
        gaps = confine_files(device, libraries, tcp=True, shared_memory=why_gloo is None)
    try:
        group = Group(server, device, rank, size, why_gloo, *place)
    except RuntimeError as error:
        server.send(pack([replicas.FAILED, str(error)[:2000]]))
        server.receive()  # until it is ended, so that the reason is heard before the loss
        return
    if confined:
        if why_gloo is None:
            gaps = confine_files(device, libraries, tcp=True)  # which takes /dev/shm away again
        gaps += confine_calls(device)
    server.send(pack([replicas.JOINED, group.backend, group.why_gloo, gaps]))
    warnings.simplefilter("ignore")  # the script was given them when the step was recorded
    assembly, step = messages.Assembly(), None
    while True:
        if (order := assembly.add(server.receive() or b"")) is None:
            continue
        try:
            if step is None or "program" in order:
                step, reply = _Step(order, group, open_device(device), step), {}
            else:
                reply = step.submit(order)
        except Exception as error:
            name, text = type(error).__name__, str(error)[:20_000]
            reply = {"error": [name, heartbeat.refused_memory(name, text) or text]}
        for piece in messages.pieces(reply):
            server.send(piece)


def _needs_a_script(*_: object) -> NoReturn:
    raise RuntimeError("A replica runs only a program")


class _Step(Program):
    """The step on this replica's rows, with tensors of its own."""

    def __init__(
        self, order: dict[str, Any], group: Group, device: torch.device, earlier: "_Step | None"
    ) -> None:
        self._group, self._shard = group, Shard(group, order["rows"])
        super().__init__(order["program"], Context(device, Modes(device), *[_needs_a_script] * 4))
        self._graph = None  # an exchange waits for the others, which a CUDA graph cannot hold
        shares = [rows / sum(order["rows"]) for rows in order["rows"]]
        self._exchange = Exchange(group, order["exchange"], order["sparsity"], shares)
        self._written: list[str] = order["written"]
        self._held: dict[str, torch.Tensor] = {}
        self._trained: set[str] = set()
        if earlier is not None:
            self._held = {key: earlier._held[key].detach() for key in order["kept"]}
            if order["same_parameters"]:
                self._exchange = earlier._exchange

    def function_for(self, name: str) -> Callable[..., Any] | None:
        if name in OPERATIONS:
            return partial(OPERATIONS[name], self._shard)
        return self._backward if name == "backward" else None

    def _backward(self, *arguments: Any) -> None:
        """What the gradients held before is the same everywhere already, and stays out of the exchange."""
        lasting = step_state.lasting(self)
        parameters = lasting.values()
        earlier = [parameter.grad for parameter in parameters]
        for parameter in parameters:
            parameter.grad = None
        backward(*arguments)
        self._trained |= {name for name, each in lasting.items() if each.grad is not None}
        self._exchange.after_backward([each.grad for each in parameters if each.grad is not None])
        for parameter, gradient in zip(parameters, earlier, strict=True):
            if gradient is not None:
                parameter.grad = gradient if parameter.grad is None else gradient.add_(parameter.grad)

    def step_flat(self) -> list[torch.Tensor]:
        outputs = super().step_flat()
        self._exchange.after_step(
            [each for name, each in step_state.lasting(self).items() if name in self._trained]
        )
        return outputs

    def submit(self, order: dict[str, Any]) -> dict[str, Any]:
        self._context.modes.enter(Mode(grad=False))
        self._take(order["changed"])
        step_state.set_generators(order["generators"], self._context.device)
        before = step_state.generators(self._context.device)
        outputs, losses = self.run(order["count"], order["schedule"], order["keep_losses"])
        generators = step_state.generators(self._context.device)
        state: dict[str, torch.Tensor | None] = {**step_state.optimizer_state(self)}
        state |= {step_state.gradient_key(name): each.grad for name, each in step_state.lasting(self).items()}
        self._held = {key: tensor for key, tensor in (self._held | state).items() if tensor is not None}
        state |= {name: self._held[name] for name in self._written}
        return {
            "outputs": [messages.packed(output) for output in outputs],
            "losses": messages.packed(losses),
            "state": {key: messages.packed(each) for key, each in state.items()} if order["show"] else {},
            "generators": generators if order["show"] and generators != before else [],
            "bytes_sent": self._group.bytes_sent,
        }

    def _take(self, changed: dict[str, Any]) -> None:
        held = self._held
        for key, fields in changed.items():
            if fields is None:
                held.pop(key, None)
            elif key in held and key in self.source["parameters"]:
                held[key].data = messages.unpacked(fields, self._context.device)
            else:
                held[key] = messages.unpacked(fields, self._context.device)
        for name in self.source["parameters"]:
            held[name].requires_grad_()
        for name in (*self.source["parameters"], *self.source["state"]):
            held[name].grad = held.get(step_state.gradient_key(name))
        state = [
            (*place, tensor) for key, tensor in held.items() if (place := step_state.optimizer_place(key))
        ]
        self.bind([held[name] for name in self._arguments], state)
