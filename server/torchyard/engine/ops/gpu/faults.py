"""A flag on the device, which a bad value lowers in place of the assert that would end the process.

A check costs a few small kernels and no wait: the call goes on with a harmless value, and the device keeps
the first bad one. `settle` reads the flag, and raises what the CPU would have. Until then everything that
outlasts the error must stay as it was. So a write is *shielded*, which means that the device puts the old
values back if the flag is down; or, where that would be dear, the flag is read first.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch

from torchyard.engine.tensors.describe import is_dense

MAX_SHIELDED_BYTES = 2**20
"""Outside a program. Beyond this, waiting for the flag is cheaper than a copy."""


class Problem(NamedTuple):
    """The CPU's error. `{}` stands for the bad value, which goes in a note if the CPU's message lacks it."""

    kind: type[Exception]
    message: str
    note: str = ""

    def error(self, value: float) -> Exception:
        error = self.kind(self.message.replace("{}", str(value)))
        if self.note:
            error.add_note(
                self.note.replace("{}", f"{value:.7g}" if isinstance(value, float) else str(value))
            )
        return error


class Fault(Exception):
    """A check has failed, in the call that had this `origin`."""

    def __init__(self, origin: int, error: Exception) -> None:
        self.origin, self.error = origin, error


class _Record(NamedTuple):
    sound: torch.Tensor
    check: torch.Tensor
    whole: torch.Tensor
    real: torch.Tensor


class Faults:
    def __init__(
        self, device: torch.device, is_lasting: Callable[[torch.Tensor], bool] | None = None
    ) -> None:
        """A program gives `is_lasting`. It then never waits to write, and its checks keep their numbers for a graph."""
        self.origin = 0
        """The caller's number for the call in progress."""
        self.pending = False
        """Whether a check has been queued since the flag was read."""
        self._device, self._is_lasting = device, is_lasting
        self._checks: dict[tuple[int, Problem, bool], int] = {}

    @cached_property
    def _record(self) -> _Record:
        with torch.inference_mode(False):
            dtypes = (torch.bool, torch.int64, torch.int64, torch.float64)
            return _Record(*(torch.ones((), dtype=dtype, device=self._device) for dtype in dtypes))

    def watches(self, tensor: torch.Tensor) -> bool:
        """The host's values can be looked at without a wait."""
        return not tensor.is_cpu

    def check(self, good: torch.Tensor, values: torch.Tensor, problem: Problem) -> None:
        """`good` says which of `values` are. It has their shape."""
        if not good.numel():
            return
        record, real = self._record, values.is_floating_point()
        all_good, first = good.reshape(-1).min(0)
        slot = record.real if real else record.whole
        torch.where(record.sound, values.detach().take(first), slot, out=slot)
        number = self._checks.setdefault((self.origin, problem, real), len(self._checks))
        record.check.masked_fill_(record.sound, number)
        record.sound.logical_and_(all_good)
        self.pending = True

    def expect_replay(self) -> None:
        """A graph repeats its checks without a word, and one step's must shield the writes of the next."""
        self.pending = bool(self._checks)

    def settle(self) -> None:
        """Wait for the checks so far. Raises `Fault` for the first that failed."""
        if not self.pending:
            return
        record = self._record
        failed = None if record.sound.item() else list(self._checks)[int(record.check.item())]
        self.pending = False
        if self._is_lasting is None:
            self._checks.clear()
        if failed is not None:
            record.sound.fill_(True)
            origin, problem, real = failed
            raise Fault(origin, problem.error((record.real if real else record.whole).item()))

    def as_number(self) -> torch.Tensor:
        """One if a check has failed and otherwise zero, which is how a fused update is told to do nothing."""
        return self._record.sound.logical_not().float()

    def shield(self, targets: Sequence[torch.Tensor], write: Callable[[], Any]) -> Any:
        """Call `write`, which changes the values of `targets`."""
        targets = [target.data for target in targets if self.matters(target)]
        if not all(is_dense(target) and 0 not in target.stride() for target in targets) or (
            self._is_lasting is None and sum(target.nbytes for target in targets) > MAX_SHIELDED_BYTES
        ):
            self.settle()
            return write()
        saved = [target.clone() for target in targets]
        result = write()
        for target, old in zip(targets, saved, strict=True):
            torch.where(self._record.sound, target, old, out=target)
        return result

    def shield_part(
        self, read: Callable[[], torch.Tensor], put: Callable[[torch.Tensor], Any], write: Callable[[], Any]
    ) -> Any:
        """Call `write`, which changes only the values that `read` gives and `put` replaces."""
        old = read()
        result = write()
        put(torch.where(self._record.sound, read(), old))
        return result

    def matters(self, target: torch.Tensor) -> bool:
        """Whether a write to it needs a shield."""
        return self.pending and not target.is_meta and (self._is_lasting is None or self._is_lasting(target))
