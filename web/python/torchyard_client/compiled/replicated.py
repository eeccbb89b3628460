"""Prepares a step for replicas. After that it is submitted like any other, and the engine does the rest."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from torchyard.wire.replicas import EXCHANGES, MAX_REPLICAS
from torchyard_client.compiled.recorder import PrepareError
from torchyard_client.compiled.recording import Recording
from torchyard_client.compiled.results import map_tensors, tensors_in
from torchyard_client.core.dispatch import ask
from torchyard_client.core.errors import describe_line, script_line
from torchyard_client.core.handle import Handle, Remote
from torchyard_client.core.keys import Loose

_DEFAULT_SPARSITY = {"partial": 0.25, "top_k": 0.05, "threshold": 0.01}


class Replication:
    def __init__(self, replicas: Any, exchange: Any, sparsity: Any) -> None:
        if replicas is None:
            raise ValueError("exchange and sparsity are for replicas; pass replicas=2 or more as well")
        if type(replicas) is not int or not 2 <= replicas <= MAX_REPLICAS:
            raise ValueError(f"replicas must be a whole number from 2 to {MAX_REPLICAS}, not {replicas!r}")
        if exchange not in EXCHANGES:
            raise ValueError(f"exchange must be one of {', '.join(map(repr, EXCHANGES))}, not {exchange!r}")
        if exchange not in _DEFAULT_SPARSITY:
            if sparsity is not None:
                raise ValueError(f"exchange={exchange!r} sends every entry, so it takes no sparsity")
        elif sparsity is None:
            sparsity = _DEFAULT_SPARSITY[exchange]
        elif exchange == "threshold":
            if not (isinstance(sparsity, int | float) and 0 <= sparsity < math.inf):
                raise ValueError(f"sparsity is the least size that is sent, so 0 or more; not {sparsity!r}")
        elif not (isinstance(sparsity, int | float) and 0 < sparsity <= 1):
            raise ValueError(
                f"sparsity is the fraction that is sent, above 0 and at most 1; not {sparsity!r}"
            )
        self._replicas, self._exchange, self._sparsity = replicas, exchange, float(sparsity or 0)

    def keep(self, function: Callable[..., Any], args: Sequence[Any], remote: Remote) -> Recording:
        """Have the engine start the replicas, and keep them as `remote`. Gives the whole batch's recording."""
        total = self._count_rows(args)
        whole = Recording(function, args)
        names = [name for role in ("inputs", "parameters", "state") for name in whole.program[role]]
        _check_outside(whole, [*tensors_in(list(args)), *whole.state])
        rows = [total // self._replicas + (rank < total % self._replicas) for rank in range(self._replicas)]
        plan = {
            "whole": _described(whole, total),
            "parts": [_described(_record_part(function, args, count), count) for count in sorted(set(rows))],
            "rows": rows,
            "written": [names[index] for index in whole.writes],
            "exchange": self._exchange,
            "sparsity": self._sparsity,
        }
        if refusal := ask("keep_replicated_program", Loose(plan), Loose(remote._id)):
            what, place = refusal
            raise PrepareError(what, place, purpose="split over replicas")
        return whole

    def _count_rows(self, args: Sequence[Any]) -> int:
        metas = [tensor._meta for tensor in tensors_in(list(args))]
        lengths = {meta.shape[0] if meta.shape else 0 for meta in metas}
        if len(lengths) != 1 or any(meta.requires_grad for meta in metas):
            raise ValueError(
                "Replicas split every tensor argument along its first dimension, so the step needs at least one, "
                f"all of one length and none requiring a gradient; got shapes {[list(m.shape) for m in metas]}"
            )
        if (total := lengths.pop()) < 2 * self._replicas:
            raise ValueError(
                f"A batch of {total} is too small for {self._replicas} replicas; each needs two rows"
            )
        return total


def _described(recording: Recording, rows: int) -> dict[str, Any]:
    return {"program": recording.program, "forms": recording.forms, "rows": rows}


def _record_part(function: Callable[..., Any], args: Sequence[Any], rows: int) -> Recording:
    try:
        return Recording(function, map_tensors(list(args), lambda tensor: tensor[:rows]))
    except Exception as error:
        error.add_note(f"This happened on a replica's share of {rows} rows. The step must take any number.")
        raise


def _refuse(what: str) -> NoReturn:
    raise PrepareError(what, describe_line(script_line()), purpose="split over replicas")


def _check_outside(recording: Recording, tensors: list[Any]) -> None:
    """A replica gets a separate copy of each tensor, and only values come back."""
    if not all(isinstance(tensor, Handle) for tensor in tensors):
        _refuse("draws from a generator of its own; use the default one")
    if recording.moves:
        _refuse("assigns to a tensor's .data; use copy_")
    if any(index < len(recording.program["inputs"]) for index in recording.writes):
        _refuse("writes to one of its arguments; change a clone")
    users = Counter(tensor._storage for tensor in tensors)
    if any(users[tensors[index]._storage] > 1 for index in recording.writes):
        _refuse("writes to memory that two outside tensors share; take the view inside the step")
