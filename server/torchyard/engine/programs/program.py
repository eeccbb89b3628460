"""Takes many steps of a program, by the flat replay or by compiled code, and on CUDA as a graph."""

from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.faults import Fault
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.graphs import GraphReplay
from torchyard.engine.programs.tiers import Tiers
from torchyard.engine.system.heartbeat import ASKED, heartbeat

_STEPS_BETWEEN_READS = 256
"""Of a GPU's flag. The steps after a failed check change nothing, but they take their time."""


class Program(FlatProgram):
    def __init__(self, program: dict[str, Any], context: Context) -> None:
        super().__init__(program, context)
        self._graph = None if self.faults is None else GraphReplay(self, self.faults, context.step_counts)
        self.tiers = Tiers(self, context, self._leave_flat)

    def _leave_flat(self) -> None:
        if self._graph is not None:
            self._graph.finish()
            self._graph.recheck()
        if self.faults is not None:
            self.faults.settle()

    def run(
        self, count: int, schedule: Sequence[Any] = (), keep_losses: bool = True
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Take `count` steps. Gives copies of the last outputs, and the first output of each if a scalar."""
        try:
            try:
                return self._run(count, schedule, keep_losses)
            finally:
                self.tiers.finish()
                self._leave_flat()
        except Fault as fault:
            for name in self.renewed.intersection(self._arguments):
                self.value(name).grad = None  # they come from the harmless value that stood in
            raise self._blamed(fault.error, fault.origin) from None

    def _run(
        self, count: int, schedule: Sequence[Any], keep_losses: bool
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        graph, tiers, outputs = self._graph, self.tiers, []
        losses: list[Any] = []
        # On the CPU a read waits for nothing, and is cheaper than a copy.
        on_cpu = self._context.device.type == "cpu"
        step = graph.step if graph else self.step_flat
        for index in range(count):
            if heartbeat.page[ASKED]:
                heartbeat.answer()
            settings = schedule[index] if index < len(schedule) else None
            for name, groups in settings.items() if settings else ():
                self.optimizers[name].configure(groups)
            if settings:
                tiers.reconfigure()
                if graph:
                    graph.recheck()
            was_compiled, compiled = tiers.tier == "compiled", tiers.step()
            if compiled is None and was_compiled and self.watch is not None:
                self.watch.expect_trouble()
            outputs = step() if compiled is None else compiled
            if keep_losses and outputs and outputs[0].numel() == 1 and not outputs[0].is_complex():
                losses.append(outputs[0].item() if on_cpu else outputs[0].clone())
            if self.faults is not None and not (index + 1) % _STEPS_BETWEEN_READS:
                self.faults.settle()
        self.leave_modes()
        copies = [output.clone(memory_format=torch.contiguous_format) for output in outputs]
        if on_cpu or not losses:
            return copies, torch.tensor(losses, dtype=torch.float32, device=self._context.device)
        return copies, torch.stack(losses).view(-1).to(torch.float32, copy=True)

    @property
    def tier(self) -> str:
        return "compiling" if self.tiers.is_compiling else self.tiers.tier

    def code(self) -> str | None:
        return self.tiers.code()

    def stats(self) -> dict[str, Any]:
        """How the last step was taken. On a GPU `reason` says why not as a graph, and elsewhere why not compiled."""
        graph, stats = self._graph, self.tiers.stats()
        stats |= {"operations": len(self._instructions), "captures": graph.captures if graph else 0}
        if stats["tier"] == "compiled":
            if graph and not self.tiers.is_captured:
                return {"replay": "flat", "reason": "its compiled code is not captured", **stats}
            return {"replay": "graph" if graph else "flat", "reason": None, **stats}
        if graph and graph.active:
            return {"replay": "graph", "reason": None, **stats}
        reason = (graph.reason or "it is warming up") if graph else stats["tier_reason"]
        return {"replay": "flat", "reason": reason, **stats}
