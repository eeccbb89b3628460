"""`FlopCounterMode`. PyTorch's own counts on the engine, and is told which modules are running."""

from typing import Any, Self

import torch
from torch._refusals import missing_from
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from torchyard_client.core import rehearsal
from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes

__getattr__ = missing_from(__name__)
_SUFFIXES = ("", "K", "M", "B", "T")


class FlopCounterMode:
    def __init__(
        self, mods: Any = None, depth: int | None = 2, display: bool = True, custom_mapping: Any = None
    ) -> None:
        if custom_mapping:
            raise NotImplementedError("FlopCounterMode's custom_mapping is not available in Torchyard")
        self.depth, self.display = depth, display
        self._counter: Remote | None = None
        self._names: dict[Any, str] = {}
        self._running: list[str] = []

    def __enter__(self) -> Self:
        self._counter, self._running = new_remote(), []
        query("start_counting", Loose(id_of(self._counter)))
        # Watched operations can take another path, and so give other strides.
        self._was_counting = modes.settings.get(rehearsal.COUNTING, False)
        modes.settings[rehearsal.COUNTING] = True
        modes.changed()
        self._hooks = [
            register_module_forward_pre_hook(self._enter_module),
            register_module_forward_hook(self._leave_module, always_call=True),
        ]
        return self

    def __exit__(self, *_: object) -> None:
        for hook in self._hooks:
            hook.remove()
        if not self._was_counting:
            del modes.settings[rehearsal.COUNTING]
            modes.changed()
        tell("stop_counting", self._counter)
        if self.display:
            print(self.get_table())

    def _enter_module(self, module: Any, inputs: Any) -> None:
        if module not in self._names:
            self._names |= {part: name for name, part in module.named_modules(prefix=type(module).__name__)}
        self._running.append(self._names[module])
        tell("count_under", self._counter, Loose(list(self._running)))

    def _leave_module(self, module: Any, inputs: Any, output: Any) -> None:
        del self._running[-1:]
        tell("count_under", self._counter, Loose(list(self._running)))

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        counts = {} if self._counter is None else query("flop_counts", self._counter)
        return {
            module: {getattr(torch.ops.aten, name): count for name, count in operators.items()}
            for module, operators in counts.items()
        }

    def get_total_flops(self) -> int:
        return sum(self.get_flop_counts().get("Global", {}).values())

    def get_table(self, depth: int | None = None) -> str:
        counts, depth = self.get_flop_counts(), self.depth if depth is None else depth
        total = sum(counts.get("Global", {}).values())
        power = max(0, min(len(_SUFFIXES) - 1, (len(str(total)) - 2) // 3))
        rows = []
        for module in sorted(counts, key=lambda name: (name != "Global", name)):
            level = 0 if module == "Global" else module.count(".") + 1
            if depth is None or level <= depth:
                rows.append((" " * level + module, sum(counts[module].values())))
                rows += [(f"{' ' * level} - {operator}", count) for operator, count in counts[module].items()]
        width = max((len(name) for name, _ in rows), default=6)
        lines = (
            f"{name:{width}}  {count / 1000**power:10.3f}{_SUFFIXES[power]:1}  {count / max(total, 1):7.2%}"
            for name, count in rows
        )
        return "\n".join([f"{'Module':{width}}  {'FLOP':>11}  % Total", *lines])
