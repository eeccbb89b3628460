"""PyTorch's FLOP counter, watching the engine's calls. Modules are the script's, so it names those that are running."""

import bisect
import contextlib

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic


class _Modules(contextlib.nullcontext[None]):
    """Takes the place of PyTorch's `ModuleTracker`."""

    def __init__(self) -> None:
        super().__init__()
        self._first_nodes = [0]
        self._names: list[list[str]] = [[]]

    def note(self, names: list[str]) -> None:
        first = torch._C._autograd._get_sequence_nr()
        if self._first_nodes[-1] == first:
            del self._first_nodes[-1], self._names[-1]
        self._first_nodes.append(first)
        self._names.append(names)

    @property
    def parents(self) -> list[str]:
        """A backward pass counts for the modules that were running when its node was made."""
        node = torch._C._current_autograd_node()
        made = -1 if node is None else bisect.bisect_right(self._first_nodes, node._sequence_nr()) - 1
        return ["Global", *self._names[made]]


class _Counter:
    def __init__(self) -> None:
        from torch.utils.flop_counter import FlopCounterMode  # which imports Triton, where there is one

        self.mode, self.modules = FlopCounterMode(display=False), _Modules()
        vars(self.mode).update(mod_tracker=self.modules)
        self.open = contextlib.ExitStack()
        self.open.enter_context(self.mode)


@intrinsic
def start_counting(context: Context, handle: int) -> bool:
    context.keep(handle, _Counter())
    return True


@intrinsic
def count_under(counter: _Counter, modules: list[str]) -> None:
    counter.modules.note(modules)


@intrinsic
def stop_counting(counter: _Counter) -> None:
    counter.open.close()


@intrinsic
def flop_counts(counter: _Counter) -> dict[str, dict[str, int]]:
    counts = counter.mode.get_flop_counts()
    return {module: {each.__name__: count for each, count in of.items()} for module, of in counts.items()}
