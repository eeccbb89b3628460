"""A model's weights and recorded calls on the host, ready to be traced.

Beside PyTorch's operations, an export's program has three on sizes: `size`, `arithmetic` and `guard`. Under the
tracer a size is a tensor, so those become part of the graph.
"""

import keyword
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from torchyard.engine.exports.spellings import SPELLINGS
from torchyard.engine.ops import operations
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.modes import Modes
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.tensors.devices import CPU
from torchyard.wire.program import ProgramError, expect

MAX_DEPTH = 32
"""Of a weight's path."""

_NAME = re.compile(r"(?!__)[A-Za-z0-9_]{1,200}")
_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_ARITHMETIC = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")}


def checked_name(name: Any, field: str) -> str:
    """It will be part of TorchScript's source."""
    if not _NAME.fullmatch(expect(name, str, field)) or keyword.iskeyword(name):
        raise ProgramError(
            field, f"{name!r:.100} must be at most 200 letters, digits and underscores, and no keyword"
        )
    return str(name)


class Model(nn.Module):
    """Has copies of the weights under their own names. `tensors` are all that the request came with."""

    def __init__(self, description: dict[str, Any], tensors: Sequence[Tensor]) -> None:
        super().__init__()
        self._given = [tensor.detach() for tensor in tensors]
        self._tensors = [tensor.to(CPU, copy=True) for tensor in self._given]
        for _, place in description["parameters"]:
            self._tensors[place] = nn.Parameter(self._tensors[place], tensors[place].requires_grad)
        for role, register in (
            ("parameters", nn.Module.register_parameter),
            ("buffers", nn.Module.register_buffer),
        ):
            for path, place in description[role]:
                *folders, name = (
                    checked_name(part, role) for part in expect(path, str, role).split(".", MAX_DEPTH)
                )
                register(self._holder(folders), name, self._tensors[place])

    def _holder(self, folders: list[str]) -> nn.Module:
        holder: nn.Module = self
        for name in folders:
            if name not in holder._modules:
                holder.add_module(name, nn.Module())
            holder = holder.get_submodule(name)
        return holder

    def _restore(self) -> None:
        """Tracing has run the model, which may have moved its buffers."""
        for tensor, given in zip(self._tensors, self._given, strict=True):
            tensor.detach().copy_(given)


class Broken(Exception):
    """A guard does not hold, in a call outside the tracer."""

    def __init__(self, freezes: bool) -> None:
        self.freezes = freezes


class Call(FlatProgram):
    spellings = SPELLINGS

    def __init__(
        self, model: Model, call: dict[str, Any], context: Context, follows_sizes: bool = True
    ) -> None:
        self._follows_sizes = follows_sizes
        self._held: list[Tensor] = []
        super().__init__(call["program"], replace(context, device=CPU, modes=Modes(CPU), faults=None))
        if self.source.get("optimizers") or not self._outputs:
            raise ProgramError("program", "an export has outputs, and no optimizer")
        tensors = [model._tensors[place] for place in call["tensors"]]
        self.examples, self._others = (
            tensors[: len(self.source["inputs"])],
            tensors[len(self.source["inputs"]) :],
        )

    def function_for(self, name: str) -> Callable[..., Any] | None:
        if name in self.spellings:
            return self.spellings[name]
        own = {"size": self._size, "arithmetic": _arithmetic, "guard": self._guard}.get(name)
        if own is None and not operations.find(name).stem:
            raise operations.RefusedOperation(f"{name!r} cannot be part of an exported model")
        return own  # type: ignore[return-value]

    def _size(self, tensor: Tensor, dim: int | None) -> Any:
        size = tensor.numel() if dim is None else tensor.size(dim)
        return size if self._follows_sizes else int(size)

    def _guard(self, relation: str, left: Any, right: Any, freezes: bool) -> None:
        holds = _RELATIONS[relation](left, right)
        if isinstance(holds, Tensor):
            self._held.append(holds)
        elif not holds:
            raise Broken(freezes)

    def run(self, inputs: Sequence[Tensor]) -> tuple[Tensor | None, list[Tensor]]:
        """Whether the guards hold, if any is left for the file to check, and the outputs."""
        self.bind([*inputs, *self._others])
        self._held = []
        outputs = self.step_flat()
        holds = None
        for each in self._held:
            holds = each if holds is None else holds & each
        return holds, outputs

    def _finished(self, output: Tensor) -> Tensor:
        return output

    def _blamed(self, error: Exception, index: int) -> Exception:
        self.failed_at = index
        return error


def _arithmetic(name: str, left: Any, right: Any, gives_float: bool) -> Any:
    if gives_float:  # Python's floats are doubles
        left, right = (each.double() if isinstance(each, Tensor) else each for each in (left, right))
    return _ARITHMETIC[name](left, right)
