"""Replays a program on tensors that have no values, and writes down ATen's calls: forward, backward and update.

The graph also works out whether the step is **sound**: no value is one that PyTorch would refuse, and the losses and
gradients are finite. A value that would be refused is replaced by a harmless one, by the same rules as on a GPU.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing, make_fx

from torchyard.engine.compiler.numbers import Numbers
from torchyard.engine.ops import operations, traits
from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.checks import checked
from torchyard.engine.ops.gpu.faults import Faults, Problem
from torchyard.engine.ops.modes import Modes
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.forms import Uncompilable, scheduled_in, state_entries
from torchyard.engine.tensors.arguments import named
from torchyard.engine.tensors.describe import storage_key
from torchyard.wire import catalog

_INTRINSICS = words("""
    alias autograd_grad backward clear_autocast_cache clear_grads convolution_backward grad require retain_grad
    set_grad zero_grads
""")
_BY_ADDRESS = words("as_strided as_strided_copy as_strided_scatter resize resize_as set")
_REFUSED = _BY_ADDRESS | traits.RECURRENT
"""PyTorch has one kernel for a recurrent layer, which Inductor would unroll over the whole sequence."""


class Traced(NamedTuple):
    graph: GraphModule
    """Takes the operands and the numbers, and writes to them. Gives `sound`, the outputs, and the new gradients."""
    output_count: int
    gradients: list[tuple[int, bool]]
    """The arguments whose `.grad` the step replaces, and whether it leaves one."""


class _Soundness(Faults):
    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self.conditions: list[torch.Tensor] = []
        self._sums: list[torch.Tensor] = []

    def watches(self, tensor: torch.Tensor) -> bool:
        return True

    def check(self, good: torch.Tensor, values: torch.Tensor, problem: Problem) -> None:
        self.conditions.append(good.all())

    def expect_finite(self, tensor: torch.Tensor) -> None:
        if tensor.layout is not torch.strided:
            raise Uncompilable("it makes a sparse gradient")
        self._sums.append(tensor.detach().sum(dtype=torch.float32))

    def verdict(self) -> torch.Tensor:
        sound = sum(self._sums, torch.zeros((), device=self._device)).isfinite()
        for condition in self.conditions:
            sound = sound & condition
        return sound


class _TracedProgram(FlatProgram):
    def __init__(self, source: dict[str, Any], device: torch.device) -> None:
        self.soundness, self.numbers = _Soundness(device), Numbers()
        self._device = device
        self.context = Context(
            device, Modes(device), _absent, _absent, _absent, _absent, faults=self.soundness
        )
        super().__init__(source, self.context)

    def function_for(self, name: str) -> Callable[..., Any]:
        if name in ("from_bytes", "from_list"):
            return lambda *args, **kwargs: self._constant(operations.find(name).function, args, kwargs)
        if name == "set_data":
            return _keep_data
        operation = operations.find(name)
        function, stem = operation.function, operation.stem
        if stem in _REFUSED or operation.flags & catalog.SYNCHRONOUS or not (stem or name in _INTRINSICS):
            return lambda *_, **__: _refuse(f"the compiler does not take {name}")
        if operation.takes_context:
            return lambda *args, **kwargs: function(self.context, *args, **kwargs)
        if name == "backward":
            return lambda *args, **kwargs: self._backward(function, args, kwargs)
        if "empty" in stem:  # whose guard reaches for the storage
            owner = torch.Tensor if stem.startswith("new") else torch
            function = lambda *args, **kwargs: getattr(owner, stem)(*args, **kwargs).zero_()  # noqa: E731
        if stem in traits.CHECKS_VALUES:
            function = checked(function, self.soundness)

        def call(*args: Any, **kwargs: Any) -> Any:
            if stem not in traits.CHECKS_VALUES and stem != "normal":
                if traits.possible_errors(stem, args, kwargs, []):
                    _refuse(f"{name} may fail on some values")
            elif stem == "normal" and not operation.in_place:
                return self._normal(function, args, kwargs)
            if operation.flags & catalog.FACTORY:
                kwargs["device"] = self._device
            return function(*args, **kwargs)

        return call

    def _normal(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """With tensors, PyTorch draws from the standard normal, and then scales and shifts."""
        given = dict(zip(("mean", "std"), args, strict=False)) | kwargs
        if not (tensors := list(traits.tensors_in([given["mean"], given.get("std")]))):
            return function(*args, **kwargs, device=self._device)
        mean, spread = given["mean"], given.get("std", 1.0)
        if "out" in given or any(map(self.numbers.holds, tensors)):
            raise Uncompilable("the compiler does not take this form of torch.normal")
        if not isinstance(spread, torch.Tensor):
            drawn = mean.new_empty(mean.shape).normal_(0, spread, generator=given.get("generator"))
            return (drawn + mean).detach()
        self.soundness.conditions.append((spread >= 0).all())
        drawn = spread.new_empty((spread + mean).shape)
        return (drawn.normal_(generator=given.get("generator")) * spread + mean).detach()

    def _constant(self, make: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> torch.Tensor:
        values = args[0] if isinstance(args[0], list) else []
        if not any(map(self.numbers.holds, values)):
            with unset_fake_temporarily(), disable_proxy_modes_tracing():
                constant = make(*args, **kwargs).to(self._device)
            return torch.ops.aten.lift_fresh_copy(constant)  # type: ignore[no-any-return]
        dtype, shape = args[1:3]
        with torch._C.DisableTorchFunction():
            parts = [
                it.to(dtype)
                if self.numbers.holds(it)
                else torch.full((), it, dtype=dtype, device=self._device)
                for it in values
            ]
            return torch.stack(parts).reshape(shape)

    def _backward(self, backward: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        leaves = [t for _, t in self.arguments() if isinstance(t, torch.Tensor) and t.requires_grad]
        before = [(t.grad, None if t.grad is None else t.grad._version) for t in leaves]
        backward(*args, **kwargs)
        for loss in traits.tensors_in(args[:1]):
            self.soundness.expect_finite(loss)
        for leaf, (old, version) in zip(leaves, before, strict=True):
            if leaf.grad is not None and (leaf.grad is not old or leaf.grad._version != version):
                self.soundness.expect_finite(leaf.grad)

    def update(self, name: str) -> None:
        self.numbers.in_optimizer = True
        self.optimizers[name].optimizer.step()
        self.numbers.in_optimizer = False


def _absent(*_: Any) -> Any:
    raise Uncompilable("it needs its script")


def _refuse(reason: str) -> None:
    raise Uncompilable(reason)


def _keep_data(tensor: torch.Tensor, data: torch.Tensor) -> None:
    """`p.data -= change` ends by assigning `.data` to itself."""
    one, other = ((storage_key(t), t.storage_offset(), t.shape, t.stride(), t.dtype) for t in (tensor, data))
    if one != other:
        _refuse("it assigns `.data`; write into the tensor instead")


def trace(request: dict[str, Any]) -> Traced:
    device, source = torch.device(request["device"]), request["program"]
    ops = source["ops"]
    cleared = max((at for at, op in enumerate(ops) if op["op"] == "clear_autocast_cache"), default=-1)
    if any(op.get("autocast") for op in ops[cleared + 1 :]):
        raise Uncompilable("it runs inside an autocast region that began before it")
    groups = [group for optimizer in source["optimizers"].values() for group in optimizer["groups"]]
    varying = [scheduled_in(group) for group in groups]
    for group, names in zip(groups, varying, strict=True):  # for the constructor to look at
        group |= {name: [0.5, 0.5] if name == "betas" else 0.5 for name in names}
    program = _TracedProgram(source, device)
    with (fake := FakeTensorMode(allow_non_fake_inputs=True)):
        examples = [
            torch.empty_strided(shape, strides, dtype=named("dtype", dtype), device=device)
            for shape, strides, dtype, _ in request["forms"]
        ]
        examples.append(torch.empty(request["number_count"], dtype=torch.float64, device=device))
    gradients: list[tuple[int, bool]] = []

    def step(*given: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tensors = [
            tensor.detach().requires_grad_() if form[3] else tensor
            for tensor, form in zip(given, request["forms"], strict=False)
        ]
        with torch.no_grad():
            _bind(program, request, tensors, iter(given[-1].unbind()), varying)
        before = [getattr(value, "grad", None) for _, value in program.arguments()]
        states = _states(program)
        with program.numbers:
            outputs = program.step_flat()
        program.enter_plain_mode()
        if _states(program) != states:
            _refuse("its optimizer makes new state")
        new = []
        for index, ((name, value), old) in enumerate(zip(program.arguments(), before, strict=True)):
            if isinstance(value, torch.Tensor) and (value.grad is not old or name in program.renewed):
                if name not in program.renewed and (old is None) != (value.grad is None):
                    _refuse("it leaves other gradients than it finds")
                gradients.append((index, value.grad is not None))
                new += [] if value.grad is None else [value.grad.detach()]
        return program.soundness.verdict(), *outputs, *new

    try:
        with fake:
            graph = make_fx(step)(*examples)
    except Exception as error:
        reason = str(error) if isinstance(error, Uncompilable) else _untraceable(program, error)
        raise Uncompilable(reason, program.failed_at) from error
    finally:
        program.enter_plain_mode()
    return Traced(graph, len(source["outputs"]), gradients)


def _untraceable(program: _TracedProgram, error: Exception) -> str:
    if program.failed_at is None:
        return f"it could not be traced ({type(error).__name__})"
    op = program.source["ops"][program.failed_at]
    if op["op"] == "step":
        return f"the compiler does not take {program.source['optimizers'][op['args'][0]]['kind']}'s update"
    return f"{op['op']} could not be traced ({type(error).__name__})"


def _states(program: FlatProgram) -> list[int]:
    states = (state for node in program.optimizers.values() for state in node.optimizer.state.values())
    return [id(tensor) for state in states for tensor in state.values()]


def _bind(
    program: _TracedProgram,
    request: dict[str, Any],
    tensors: list[torch.Tensor],
    numbers: Iterator[torch.Tensor],
    varying: list[list[str]],
) -> None:
    add = program.numbers.add
    arguments: list[Any] = []
    with unset_fake_temporarily(), disable_proxy_modes_tracing():
        generator = torch.Generator(request["device"])
    for position, argument in enumerate(request["arguments"]):
        if argument == "Generator":  # its seed tells which one a draw uses
            arguments.append(generator.clone_state().manual_seed(position))
        elif isinstance(argument, str):
            arguments.append(add(next(numbers).to(torch.float64 if argument == "float" else torch.int64)))
        else:
            arguments.append(tensors[argument[0]])
            arguments[-1].grad = None if argument[1] is None else tensors[argument[1]]
    entries = state_entries(program.source["optimizers"], request["states"], tensors)
    with unset_fake_temporarily(), disable_proxy_modes_tracing():
        program.bind(arguments, entries)
    groups = (group for node in program.optimizers.values() for group in node.optimizer.param_groups)
    for group, names in zip(groups, varying, strict=True):
        for name in names:
            values = [add(next(numbers), nonzero=name != "lr") for _ in range(2 if name == "betas" else 1)]
            group[name] = tuple(values) if name == "betas" else values[0]
        group["foreach"] = False
    for first, *others in request["equal_counts"]:
        program.numbers.share([tensors[at] for at in (first, *others)])
        program.soundness.conditions += [tensors[at] == tensors[first] for at in others]
