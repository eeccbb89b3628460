"""Replays a program as one flat list of calls over one list of slots."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from torchyard.engine.ops import operations, traits
from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.faults import Faults
from torchyard.engine.ops.registry import Operation
from torchyard.engine.ops.signature import bind
from torchyard.engine.programs.optimizers import OptimizerNode
from torchyard.engine.programs.watching import StepWatch
from torchyard.engine.tensors.arguments import Builder, Compiler, Slots
from torchyard.engine.tensors.describe import storage_key
from torchyard.engine.tensors.devices import is_gpu
from torchyard.wire.messages import Mode
from torchyard.wire.program import (
    NAME_LISTS,
    ProgramError,
    check_program,
    cleared_first,
    operation_references,
    output_names,
)

# Our own operations that a program may use. The rest need a script to talk to.
_INTRINSICS = words("""
    alias autograd_grad backward clear_autocast_cache clear_grads convolution_backward from_bytes from_list
    grad make_leaf manual_seed require retain_grad seed_generator set_data set_grad set_requires_grad
    transform_image zero_grads
    box_iou_rotated deform_conv2d mix_batch ps_roi_align ps_roi_pool roi_align roi_pool
""")


class _Instruction(NamedTuple):
    mode: Mode
    run: Builder
    out: int | list[int | None] | None  # one slot for the result, or a slot for each tensor in it
    release: list[int]  # the slots that nothing later needs


@contextlib.contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ProgramError:
        raise
    except Exception as error:
        raise ProgramError(field, str(error)) from error


class FlatProgram:
    def __init__(self, program: dict[str, Any], context: Context) -> None:
        check_program(program)
        self.source = program
        self.optimizers: dict[str, OptimizerNode] = {}
        self.failed_at: int | None = None
        self.renewed = cleared_first(program)
        """The tensors whose gradients are made anew in each step."""
        self.faults = Faults(context.device, self._is_lasting) if is_gpu(context.device) else None
        self.writes_in_inference_mode = False
        self.watch: StepWatch | None = None
        self._lasting: set[int] = set()
        self._context = replace(context, faults=self.faults)
        labels = (op["label"] for op in program["ops"] if op.get("label") in ("cuda", "mps"))
        plain = Mode(grad=False, default_dtype=program.get("default_dtype", "float32"))
        with blaming("program.default_dtype"):
            self._plain_mode = context.modes.intern(plain, next(labels, "cpu"))
        self._arguments = [name for role in NAME_LISTS for name in program.get(role, [])]
        made = [name for op in program["ops"] for name in output_names(op) if name is not None]
        self._places = {name: index for index, name in enumerate(self._arguments + made)}
        self._slots: Slots = [None] * len(self._places)
        self._outputs = [self._places[name] for name in program["outputs"]]
        last_use = {
            name: index
            for index, op in enumerate(program["ops"])
            for name in (*output_names(op), *operation_references(op))
        }
        releases: list[list[int]] = [[] for _ in program["ops"]]
        for name in set(made) - set(program["outputs"]):
            releases[last_use[name]].append(self._places[name])
        self._instructions = []
        for index, op in enumerate(program["ops"]):
            with blaming(f"program.ops[{index}]"):
                instruction = self._compile(op, releases[index])
            if self.faults is not None:
                instruction = instruction._replace(run=self._guarded(self.faults, index, instruction.run))
            self._instructions.append(instruction)

    def watch_losses(self) -> None:
        """For a script's program. A job has nobody to tell."""
        watch = self.watch = StepWatch(self.source, self._slots, self._places, self._context)
        self._instructions = [
            each._replace(run=watch.around(index, each.run)) for index, each in enumerate(self._instructions)
        ]

    def _compile(self, op: dict[str, Any], release: list[int]) -> _Instruction:
        stepping = op["op"] == "step"
        mode = Mode(
            op.get("grad", True) and not stepping,
            op.get("inference", False),
            op.get("autocast") or None,
            default_dtype=self.source.get("default_dtype", "float32"),
        )
        label = op.get("label", "cpu")
        mode = self._context.modes.intern(mode, label)
        if stepping:
            name = op["args"][0]
            return _Instruction(mode, lambda _: self.update(name), None, release)
        if own := self.function_for(op["op"]):
            operation = Operation(op["op"], own)
        elif not (operation := operations.find(op["op"])).stem and operation.name not in _INTRINSICS:
            raise operations.RefusedOperation(f"{operation.name!r} cannot be part of a program")
        function, kwargs = bind(operation, self._context, label, op.get("kwargs", {}), replayed=True)
        self.writes_in_inference_mode |= mode.inference and (operation.in_place or "out" in kwargs)
        compiler = Compiler(self._slots, lambda tag, name: self._places[name] if tag == "ref" else None)
        out = op.get("out")
        slot = (
            [self._places.get(name) for name in out] if isinstance(out, list) else self._places.get(out or "")
        )
        return _Instruction(mode, compiler.call(function, op.get("args", []), kwargs), slot, release)

    def _guarded(self, faults: Faults, index: int, run: Builder) -> Builder:
        """PyTorch's operations shield their own writes from a failed check. This does it for ours."""
        name = self.source["ops"][index]["op"]

        def guarded(slots: Slots) -> Any:
            faults.origin = index
            if faults.pending and name in ("backward", "zero_grads"):
                return faults.shield(self._kept_gradients(), lambda: run(slots))
            if name in ("set_data", "set_grad"):
                faults.settle()
            return run(slots)

        return guarded

    def update(self, optimizer: str) -> None:
        self.optimizers[optimizer].step(self.faults)

    def arguments(self) -> Iterator[tuple[str, Any]]:
        return zip(self._arguments, self._slots, strict=False)

    def _given(self) -> Iterator[tuple[str, torch.Tensor]]:
        return ((name, value) for name, value in self.arguments() if isinstance(value, torch.Tensor))

    def _kept_gradients(self) -> list[torch.Tensor]:
        kept = (tensor.grad for name, tensor in self._given() if name not in self.renewed and tensor.is_leaf)
        return [gradient for gradient in kept if gradient is not None]

    def _is_lasting(self, tensor: torch.Tensor) -> bool:
        if not self._lasting:  # as found at the first write of this step
            self._lasting = set(map(storage_key, [*dict(self._given()).values(), *self._kept_gradients()]))
        return storage_key(tensor) in self._lasting

    def function_for(self, name: str) -> Callable[..., Any] | None:
        """For a subclass to add an operation, or to replace one."""
        return None

    def bind(self, arguments: Sequence[Any], optimizer_state: Sequence[Sequence[Any]] = ()) -> None:
        """Take the inputs, parameters and state, in that order, and the optimizers' state so far."""
        if len(arguments) != len(self._arguments):
            raise ValueError(f"The program takes {len(self._arguments)} tensors, not {len(arguments)}")
        self._slots[: len(arguments)] = arguments
        for name, optimizer in self.source.get("optimizers", {}).items():
            params = [[self.value(param) for param in group["params"]] for group in optimizer["groups"]]
            node = self.optimizers.get(name)
            if node is None or list(map(id, node.params)) != [id(p) for group in params for p in group]:
                with blaming(f"program.optimizers.{name}"):
                    node = self.optimizers[name] = OptimizerNode(
                        optimizer["kind"], optimizer["groups"], params
                    )
            node.load_state(
                [entry[1:] for entry in optimizer_state if entry[0] == name and entry[3] is not None]
            )

    def value(self, name: str) -> Any:
        return self._slots[self._places[name]]

    def tensors(self, role: str) -> dict[str, Any]:
        return {name: self.value(name) for name in self.source.get(role, [])}

    @contextlib.contextmanager
    def capturing(self, inputs: list[torch.Tensor]) -> Iterator[None]:
        """Inside, a step takes its inputs from these buffers and its learning rates from tensors."""
        given, self._slots[: len(inputs)] = self._slots[: len(inputs)], inputs
        for node in self.optimizers.values():
            node.capturing = True
        try:
            yield
        finally:
            self._slots[: len(inputs)] = given
            self.failed_at = None
            for node in self.optimizers.values():
                node.capturing = False

    def leave_modes(self) -> None:
        """For work around a step, which should make neither a history nor an inference tensor."""
        self._context.modes.enter(Mode(grad=False))

    def enter_plain_mode(self) -> None:
        """For compiled code. It records no history either, and has the step's default dtype and precision."""
        if self._context.modes.current is not self._plain_mode:
            self._context.modes.enter(self._plain_mode)

    def _blamed(self, error: Exception, index: int) -> Exception:
        self.failed_at = index
        if (line := self.source["ops"][index].get("line")) and len(error.args) == 1:
            error.args = (f"{error.args[0]}\n(in the prepared step, at {line})",)
        return error

    def step_flat(self) -> list[torch.Tensor]:
        slots, modes = self._slots, self._context.modes
        instruction = None
        self._lasting.clear()
        try:
            for instruction in self._instructions:
                mode, run, out, release = instruction
                if mode is not modes.current:
                    modes.enter(mode)
                if out is None:
                    run(slots)
                elif isinstance(out, int):
                    slots[out] = run(slots)
                else:
                    for slot, tensor in zip(out, traits.tensors_in(run(slots)), strict=True):
                        if slot is not None:
                            slots[slot] = tensor
                for slot in release:
                    slots[slot] = None
        except Exception as error:
            self._blamed(error, next(i for i, other in enumerate(self._instructions) if other is instruction))
            raise
        outputs = [slots[slot] for slot in self._outputs]
        for slot in self._outputs:
            if slot >= len(self._arguments):
                slots[slot] = None
        if not all(isinstance(output, torch.Tensor) for output in outputs):
            raise ProgramError("program.outputs", "must be tensors")
        return [self._finished(output) for output in outputs]

    def _finished(self, output: torch.Tensor) -> torch.Tensor:
        return output.detach()
