"""Replays a program as a CUDA graph, wherever that gives what the flat replay gives.

The first steps run flat, as the warm-up, and a capture runs nothing, so no training step is added. A graph
fixes addresses and Python numbers: inputs are copied to buffers of its own, learning rates are tensors,
and a change to anything else means a new capture. `reason` says why a program is replayed flat.
"""

import contextlib
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from torchyard.engine.ops.gpu.faults import Faults
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.tensors.describe import is_dense, storage_key, version_of

WARM_UP_STEPS = 3
MAX_CAPTURES = 8
Step = Callable[[], list[torch.Tensor]]
_numbers = itertools.count()

# What these do happens on the host, and a graph would silently leave it out.
_HOST_WORK = frozenset({"set_data", "set_grad", "manual_seed", "seed_generator", "from_list", "from_bytes"})


def _run_watching(step: Step) -> tuple[list[torch.Tensor], bool]:
    """Run a step, and say whether it waited for the device."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            outputs = step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return outputs, any("called a synchronizing" in str(warning.message) for warning in caught)


def _capture(step: Step) -> Step:
    """Record a step's device work without doing it. Each replay fills the same outputs.

    It captures on the current stream, which `service.serve` has made a side stream.
    """
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    try:
        with torch.cuda.graph(graph, pool, stream=torch.cuda.current_stream()):
            outputs = step()
    except Exception:
        _recover(pool)
        raise

    def replay() -> list[torch.Tensor]:
        graph.replay()
        return outputs

    return replay


def _recover(pool: Any) -> None:
    """When a capture cannot end, PyTorch may go on allocating for it, and leave the generator waiting for it."""
    with contextlib.suppress(RuntimeError):  # where PyTorch has seen to this itself
        torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
        torch._C._cuda_releasePool(torch.cuda.current_device(), pool)
    # A capture that does end is what frees the generator.
    with (
        warnings.catch_warnings(action="ignore"),
        torch.cuda.graph(torch.cuda.CUDAGraph(), stream=torch.cuda.current_stream()),
    ):
        pass


def _obstacle(source: dict[str, Any]) -> str | None:
    for op in source["ops"]:
        if op["op"] in _HOST_WORK or op["op"] == "torch.tensor" or op.get("kwargs", {}).get("generator"):
            return f"{op['op']} works on the host" + (f", at {op['line']}" if op.get("line") else "")
    return None


class GraphReplay:
    def __init__(self, program: FlatProgram, faults: Faults, step_counts: dict[str, int]) -> None:
        self.reason = _obstacle(program.source)
        self.captures = 0
        self._program, self._faults = program, faults
        # A flat step may differ in its last bits, so a rewind takes the warm-up back too.
        self._step_counts, self._key = step_counts, f"warm-up {next(_numbers)}"
        self._replay: Step | None = None
        self._checked = False  # the graph is known to fit the tensors and settings in force
        self._fitting: Any = None
        self._buffers: list[torch.Tensor] = []
        self._gradients: list[tuple[torch.Tensor, torch.Tensor | None]] = []
        self._replayed = False

    @property
    def active(self) -> bool:
        return self._replay is not None

    def recheck(self) -> None:
        """Call when the program has been given tensors or settings."""
        self._checked = False

    def step(self) -> list[torch.Tensor]:
        if self.reason is None and self._step_counts.get(self._key, 0) < WARM_UP_STEPS:
            return self._warm_up()
        if self.reason is None and not self._checked:
            self._fit()
        if self._replay is None:
            return self._program.step_flat()
        self._replayed = True
        self._faults.expect_replay()
        watch = self._program.watch
        return self._replay() if watch is None else watch.around_graph(self._replay)

    def finish(self) -> None:
        """Give the parameters the last replay's gradients, as copies that the next will not overwrite."""
        if self._replayed:
            for parameter, gradient in self._gradients:
                parameter.grad = None if gradient is None else gradient.clone()
        self._replayed = False

    def _give_up(self, reason: str) -> None:
        self.finish()
        self.reason, self._replay, self._buffers, self._gradients = reason, None, [], []

    def _warm_up(self) -> list[torch.Tensor]:
        inputs = self._program.tensors("inputs").values()
        versions = [version_of(tensor) for tensor in inputs]
        outputs, waited = _run_watching(self._program.step_flat)
        warm_steps = self._step_counts[self._key] = self._step_counts.get(self._key, 0) + 1
        if versions != [version_of(tensor) for tensor in inputs]:
            self.reason = "the step writes to an argument"
        elif waited and warm_steps == WARM_UP_STEPS:  # the first steps wait while they set things up
            self.reason = "the step waits for the device"
        return outputs

    def _fit(self) -> None:
        program = self._program
        program.leave_modes()
        inputs, parameters = list(program.tensors("inputs").values()), program.tensors("parameters")
        numbers = [value for value in program.tensors("state").values() if isinstance(value, int | float)]
        lasting = [*parameters.values(), *program.tensors("state").values()]
        lasting = [value for value in lasting if not isinstance(value, int | float)]
        lasting += [tensor for node in program.optimizers.values() for tensor in node.state_tensors()]
        kept = {name: p.grad for name, p in parameters.items() if name not in program.renewed}
        lasting += [gradient for gradient in kept.values() if gradient is not None]
        if not all(isinstance(tensor, torch.Tensor) and is_dense(tensor) for tensor in (*inputs, *lasting)):
            return self._give_up("the step uses a sparse tensor or a generator")
        if any(t.requires_grad for t in inputs) or set(map(storage_key, inputs)) & set(
            map(storage_key, lasting)
        ):
            return self._give_up("an argument requires a gradient, or is also used under another name")
        if program.writes_in_inference_mode and any(tensor.is_inference() for tensor in inputs):
            return self._give_up("the step may write to an argument that was made in inference mode")
        fitting = (
            [(tensor.data_ptr(), tensor.shape, tensor.dtype, tensor.requires_grad) for tensor in lasting],
            [(tensor.shape, tensor.dtype) for tensor in inputs],
            [node.frozen_settings() for node in program.optimizers.values()],
            list(map(repr, numbers)),
        )
        if fitting != self._fitting:
            self._fitting = fitting
            self._capture(inputs, parameters, kept)
        if self._replay is not None:
            for buffer, tensor in zip(self._buffers, inputs, strict=True):
                buffer.copy_(tensor)
            for node in program.optimizers.values():
                node.update_rates()
        self._checked = True

    def _capture(self, inputs: list[torch.Tensor], parameters: dict[str, Any], kept: dict[str, Any]) -> None:
        program = self._program
        self.finish()
        self.captures += 1
        if self.captures > MAX_CAPTURES:
            return self._give_up(
                "tensors, numbers, or optimizer settings other than the learning rate, keep changing"
            )
        self._replay, self._buffers = None, [tensor.clone() for tensor in inputs]
        before = [(parameter, parameter.grad) for parameter in parameters.values()]
        try:
            self._faults.expect_replay()
            with program.capturing(self._buffers):
                replay = _capture(program.step_flat)
            if any(parameters[name].grad is not gradient for name, gradient in kept.items()):
                raise RuntimeError("it replaces a gradient that it has not cleared first")
        except Exception as error:
            self._give_up(
                f"the step could not be captured: {str(error.__context__ or error).splitlines()[0]}"
            )
        else:
            self._replay = replay
            self._gradients = [(p, p.grad) for name, p in parameters.items() if name in program.renewed]
        program.leave_modes()
        for parameter, gradient in before:
            parameter.grad = gradient


class CompiledGraph:
    """A compiled step as a CUDA graph. The batch is copied to buffers, and any other new address means a new capture."""

    def __init__(self, call: Callable[[list[torch.Tensor]], list[torch.Tensor]]) -> None:
        self._call = call
        self._inputs: list[torch.Tensor] = []
        self._buffers: dict[int, torch.Tensor] = {}
        self._addresses: list[int] = []
        self._replay: Step | None = None
        self._steps = self._captures = 0

    @property
    def active(self) -> bool:
        return self._replay is not None

    def bind(self, inputs: list[torch.Tensor], batch: list[int], *, can_capture: bool) -> None:
        if not can_capture:
            self._captures = MAX_CAPTURES
        self._inputs = list(inputs)
        for at in batch:
            if at not in self._buffers:
                self._buffers[at] = torch.empty_like(inputs[at])
            if self._buffers[at].stride() == inputs[at].stride():
                self._inputs[at] = self._buffers[at].copy_(inputs[at])
        if (addresses := [tensor.data_ptr() for tensor in self._inputs]) != self._addresses:
            self._addresses, self._replay = addresses, None

    def step(self) -> list[torch.Tensor]:
        self._steps += 1
        if self._replay is None and self._steps > WARM_UP_STEPS and self._captures < MAX_CAPTURES:
            self._captures += 1
            try:
                self._replay = _capture(lambda: self._call(self._inputs))
            except RuntimeError:
                self._captures = MAX_CAPTURES
        return self._call(self._inputs) if self._replay is None else self._replay()
