"""Runs a step's compiled code on a program's tensors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.programs import graphs
from torchyard.engine.programs.draws import Draw, drawer
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.forms import Operands, Uncompilable, numbers_of
from torchyard.engine.system.builds import CODE, LIBRARY
from torchyard.engine.tensors.describe import storage_key

_ALIGNMENT = 16
"""Of the addresses that Inductor's CUDA kernels write to."""


class Library:
    """An entry of the cache, loaded."""

    def __init__(self, entry: Path, manifest: dict[str, Any], device: torch.device) -> None:
        self.code_file = entry / CODE
        self.written: list[int] = manifest["written"]
        self.gradients: list[tuple[int, bool]] = manifest["gradients"]
        self.output_count: int = manifest["output_count"]
        self.is_random: bool = manifest["is_random"]
        self.draws = [Draw(*draw) for draw in manifest["draws"]]
        runners: Any = torch._C._aoti
        path = str(entry / LIBRARY)
        if device.type == "cuda":  # the last argument leaves out the events that a graph could not capture
            self.run = runners.AOTIModelContainerRunnerCuda(path, 1, "cuda", "", True).run
        else:
            self.run = runners.AOTIModelContainerRunnerCpu(path, 1).run


def generators_of(program: FlatProgram, device: torch.device) -> list[torch.Generator]:
    own = [value for _, value in program.arguments() if isinstance(value, torch.Generator)]
    return [default_generator(device), *own]


class CompiledStep:
    def __init__(self, library: Library, program: FlatProgram, device: torch.device) -> None:
        self.library = library
        self._program, self._device = program, device
        self._numbers = numbers_of(program)
        program.enter_plain_mode()
        self._number_tensor = torch.tensor(self._numbers, dtype=torch.float64, device=device)
        self._inputs: list[torch.Tensor] = []
        self._drawers: list[Callable[[], torch.Tensor]] = []
        self._generators: list[torch.Generator] = []
        self._last: list[torch.Tensor] | None = None
        self._graph = graphs.CompiledGraph(self._call) if device.type == "cuda" else None

    @property
    def is_captured(self) -> bool:
        return self._graph is not None and self._graph.active

    def bind(self, operands: Operands) -> None:
        """They must have the forms that the code was compiled for."""
        library, tensors = self.library, operands.tensors
        self._program.enter_plain_mode()
        storages = [*map(storage_key, tensors)]
        if len(set(storages)) < len(storages) and any(
            storages.count(storages[at]) > 1 for at in library.written
        ):
            raise Uncompilable("it writes to memory that two of its tensors share")
        if self._graph is not None and any(tensors[at].data_ptr() % _ALIGNMENT for at in library.written):
            raise Uncompilable("it writes to a tensor that is a part of another")
        self._inputs = [*tensors, self._number_tensor]
        if library.is_random:
            given = [value for _, value in self._program.arguments()]
            self._generators = generators_of(self._program, self._device)
            self._drawers = [drawer(draw, self._device, given) for draw in library.draws]
        if self._graph is not None:
            count = len(self._program.source.get("inputs", []))
            batch = [it[0] for it in operands.arguments[:count] if not isinstance(it, str)]
            movable = [at for at in batch if at not in library.written]
            self._graph.bind(self._inputs, movable, can_capture=len(self._generators) < 2)
        self.update_numbers()

    def update_numbers(self) -> None:
        if (numbers := numbers_of(self._program)) != self._numbers:
            self._numbers = numbers
            self._number_tensor.copy_(torch.tensor(numbers, dtype=torch.float64))

    def step(self) -> list[torch.Tensor] | None:
        """None if the step is not sound. It has then changed nothing, and is for the flat replay to take."""
        self._program.enter_plain_mode()
        states = [generator.get_state() for generator in self._generators]
        results = self._call(self._inputs) if self._graph is None else self._graph.step()
        if results[0].item():
            self._last = results
            return results[1 : 1 + self.library.output_count]
        for generator, state in zip(self._generators, states, strict=True):
            generator.set_state(state)
        return None

    def _call(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        results: list[torch.Tensor] = self.library.run(inputs + [draw() for draw in self._drawers])
        return results

    def finish(self) -> None:
        """Leave the tensors as the flat replay would have: with the last step's gradients, and marked as changed."""
        if self._last is None:
            return
        library, made = self.library, iter(self._last[1 + self.library.output_count :])
        self._last = None
        given = [value for _, value in self._program.arguments()]
        for position, present in library.gradients:
            gradient = next(made) if present else None
            # A graph's next replay would overwrite it.
            given[position].grad = gradient.clone() if gradient is not None and self.is_captured else gradient
        torch.autograd.graph.increment_version([self._inputs[at] for at in library.written])

    def release(self) -> None:
        """Let go of the script's tensors."""
        self._inputs, self._drawers, self._generators = [], [], []
