"""A prepared step that replicas compute. To `run_program` it looks like a program on this engine."""

import builtins
import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.programs.program import Program
from torchyard.engine.replicas import messages, step_state
from torchyard.engine.replicas.placing import MEAN, Rows
from torchyard.engine.replicas.shard import joined
from torchyard.engine.replicas.splitting import Split, Unsplittable
from torchyard.engine.tensors.arguments import named
from torchyard.wire import replicas
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.messages import Mode
from torchyard.wire.program import cleared_first, operation_references
from torchyard.wire.replicas import ReplicaError

Tensors = dict[str, torch.Tensor]


class Coordinator:
    """The replicas are given back when this is freed, so nothing may refer to it in a cycle."""

    _group: int | None = None

    def __init__(self, plan: dict[str, Any], context: Context, earlier: "Coordinator | None" = None) -> None:
        """`plan` has the recorded step, the number of replicas and their exchange."""
        if not (earlier is None or isinstance(earlier, Coordinator)):
            raise TypeError("Only a step on replicas can hand its replicas on")
        source, count = plan["program"], plan["replicas"]
        self._split = split = Split(plan)
        if (total := split.batch.total) < 2 * count:
            raise ValueError(
                f"A batch of {total} is too small for {count} replicas; each needs two rows. "
                "The batch is the first dimension of the step's arguments"
            )
        self._rows = [total // count + (rank < total % count) for rank in range(count)]
        self._shares = [rows / total for rows in self._rows]
        self._program = Program(source, context)
        self.optimizers, self.bind = self._program.optimizers, self._program.bind
        self._context = context
        self._exchange = plan["exchange"]
        self._cleared_first = cleared_first(source)
        clearing = (op for op in source["ops"] if op["op"] == "clear_grads")
        self._cleared = {name for op in clearing for name in operation_references(op)}
        self._known: Tensors = {}  # copies of the script's tensors, as they were when last sent or received
        self._counts = {"steps": 0, "bytes_sent": 0, "bytes_relayed": 0}
        self._generators: list[bytes] = []  # as the replicas have them
        self._failure = ""
        if earlier is None:
            self._channel = context.open_channel()
            self._group, self._backend, self._why_gloo = self._channel.ask(replicas.ACQUIRE, len(self._rows))
        else:
            self._take_over(earlier)
        order = {name: plan[name] for name in ("exchange", "sparsity", "written")}
        order |= {"same_parameters": plan.get("same_parameters", False), "kept": list(self._known)}
        self._consult([order | {"program": split.program, "rows": self._rows}] * count)

    def _take_over(self, earlier: "Coordinator") -> None:
        """The replicas keep their own weights and optimizer state, for as long as the script's stay as they are."""
        earlier._check_alive()
        if len(earlier._rows) != len(self._rows):
            raise ValueError(f"The group has {len(earlier._rows)} replicas, not {len(self._rows)}")
        self._channel, self._backend, self._counts = earlier._channel, earlier._backend, earlier._counts
        self._why_gloo = earlier._why_gloo
        self._group, earlier._group = earlier._group, None
        renewed = {*earlier._program.source["inputs"], *self._program.source["inputs"]}
        self._known = {
            key: tensor
            for key, tensor in earlier._known.items()
            if key not in renewed and not key.startswith(step_state.gradient_key(""))
        }

    def _check_alive(self) -> None:
        if self._group is None:
            raise ReplicaError(f"This step has lost its replicas; prepare it again. {self._failure}")

    def __del__(self) -> None:
        with contextlib.suppress(ConnectionLost):
            self._release()

    tier = "flat"

    def code(self) -> None:
        """Replicas compile nothing."""

    def stats(self) -> dict[str, Any]:
        facts = {"replicas": len(self._rows), "rows": self._rows, "exchange": self._exchange}
        flat = {"replay": "flat", "reason": "it runs on replicas", "tier_reason": "it runs on replicas"}
        return (
            self._program.stats()
            | flat
            | facts
            | {"group": self._backend, "group_reason": self._why_gloo, "meetings": self._split.meetings}
            | self._counts
        )

    def run(
        self, count: int, schedule: Sequence[Any] = (), keep_losses: bool = True
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        self._check_alive()
        self._context.modes.enter(Mode(grad=False))
        changed, inputs = self._changes(), self._split.split_inputs
        common = {key: messages.packed(tensor) for key, tensor in changed.items() if key not in inputs}
        generators = self._generator_changes()
        drifts = self._exchange == "partial"  # in the other modes, one replica speaks for all
        orders = []
        for rank, (rows, end) in enumerate(zip(self._rows, itertools.accumulate(self._rows), strict=True)):
            own = {
                name: messages.packed(self._known[name][end - rows : end])
                for name in inputs
                if name in changed
            }
            order = {
                "count": count,
                "schedule": schedule,
                "keep_losses": keep_losses,
                "generators": generators,
            }
            orders.append(order | {"changed": common | own, "show": drifts or rank == 0})
        replies = self._consult(orders)
        self._counts["steps"] += count
        self._counts["bytes_sent"] = round(sum(reply["bytes_sent"] for reply in replies))
        for key, first in replies[0]["state"].items():
            shown = [reply["state"][key] for reply in replies if key in reply["state"]]
            self._show(key, first and self._average(shown))
        if states := replies[0]["generators"]:
            step_state.set_generators(states, self._context.device)
            self._generators = states
        outputs = [
            self._joined([reply["outputs"][index] for reply in replies], index)
            for index in range(len(self._split.outputs))
        ]
        if outputs and outputs[0].numel() == 1:
            return outputs, self._average([reply["losses"] for reply in replies])
        return outputs, torch.empty(0, dtype=torch.float32, device=self._context.device)

    def _tensors(self) -> Tensors:
        program = self._program
        tensors = program.tensors("inputs") | step_state.optimizer_state(program)
        for name, tensor in step_state.lasting(program).items():
            tensors[name] = tensor
            if tensor.grad is not None and name not in self._cleared_first:
                tensors[step_state.gradient_key(name)] = tensor.grad
        return tensors

    def _changes(self) -> dict[str, torch.Tensor | None]:
        """What the script has changed since the last submission. None stands for a tensor that is gone."""
        tensors, known = self._tensors(), self._known
        changed: dict[str, torch.Tensor | None] = dict.fromkeys(known.keys() - tensors.keys())
        for key in changed:
            del known[key]
        for key, tensor in tensors.items():
            if key not in known or known[key].dtype != tensor.dtype or not torch.equal(known[key], tensor):
                changed[key] = known[key] = tensor.detach().clone()
        return changed

    def _generator_changes(self) -> list[bytes]:
        known, self._generators = self._generators, step_state.generators(self._context.device)
        return [] if known == self._generators else self._generators

    def _show(self, key: str, value: torch.Tensor | None) -> None:
        """Make one of the script's tensors what the replicas have made it."""
        name = key.removeprefix(step_state.gradient_key(""))
        if name != key:
            parameter = self._program.value(name)
            if value is None or parameter.grad is None or name in self._cleared:
                parameter.grad = None if value is None else value.clone()
            else:
                parameter.grad.copy_(value)
        elif value is not None and (place := step_state.optimizer_place(key)):
            state = self.optimizers[place[0]].state_of(place[1])
            if place[2] in state:
                state[place[2]].copy_(value)
            else:
                state[place[2]] = value.clone()
        else:
            self._program.value(key).copy_(value)
        if value is None or (name != key and name in self._cleared_first):
            self._known.pop(key, None)
        else:
            self._known[key] = value

    def _average(self, packed: Sequence[Any]) -> torch.Tensor:
        """By the replicas' shares. Where they agree, as on a count of steps, it is exactly their value."""
        first, *others = (messages.unpacked(fields, self._context.device) for fields in packed)
        average = first.clone()
        for other, share in zip(others, self._shares[1:], strict=False):
            if first.is_floating_point() or first.is_complex():
                average += share * torch.where(first.isfinite(), other - first, other)
        return average

    def _joined(self, packed: Sequence[Any], index: int) -> torch.Tensor:
        kind, form = self._split.outputs[index]
        if isinstance(kind, Rows):
            output = joined(
                [messages.unpacked(each, self._context.device) for each in packed], self._rows, *kind
            )
        else:
            output = self._average(packed)
        if kind == MEAN and form.is_integral:
            output = output.round()  # a count, which each replica has scaled up to the whole batch
        return output.to(named("dtype", form.dtype)).clone(memory_format=torch.contiguous_format)

    def _consult(self, orders: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Give each replica its order, and wait for every reply. After any failure they are out of step."""
        replies: dict[int, dict[str, Any]] = {}
        assemblies = [messages.Assembly() for _ in orders]
        try:
            for rank, order in enumerate(orders):
                for piece in messages.pieces(order):
                    self._channel.ask(replicas.SEND, self._group, rank, piece)
                    self._counts["bytes_relayed"] += len(piece)
            while len(replies) < len(orders):
                rank, piece = self._channel.ask(replicas.RECEIVE, self._group, bool(replies))
                self._counts["bytes_relayed"] += len(piece)
                if (reply := assemblies[rank].add(piece)) is not None:
                    if "error" in reply:
                        raise _error(rank, *reply["error"])
                    replies[rank] = reply
        except Exception as error:
            self._failure = str(error)
            self._release()
            raise
        return [replies[rank] for rank in range(len(orders))]

    def _release(self) -> None:
        if (group := self._group) is not None:
            self._group = None
            self._channel.release(group)


def _error(rank: int, name: str, text: str) -> Exception:
    kind = torch.OutOfMemoryError if text.startswith("Out of memory") else getattr(builtins, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        kind = RuntimeError
    error: Exception = kind(f"{text}\n(on replica {rank})")
    return error


@intrinsic
def keep_replicated_program(
    context: Context, plan: dict[str, Any], handle: int, earlier: Any = None
) -> list[str] | None:
    """Gives what the step does and where, if that cannot be split. It takes over the `earlier` one's replicas."""
    try:
        context.keep(handle, Coordinator(plan, context, earlier))
    except Unsplittable as refusal:
        return list(refusal.args)
    return None
