"""Prepares a step for replicas. After that it is submitted like any other, and the engine does the rest."""

import math
from collections import Counter
from typing import Any, NoReturn

from torchyard.wire.program import cleared_first
from torchyard.wire.replicas import EXCHANGES, MAX_REPLICAS
from torchyard_client.compiled.recorder import PrepareError
from torchyard_client.compiled.recording import Recording
from torchyard_client.core.dispatch import ask
from torchyard_client.core.handle import Handle, Remote, new_remote
from torchyard_client.core.internals import gradient_of, id_of, meta_of, storage_of
from torchyard_client.core.keys import Loose
from torchyard_client.interpreter.origins import describe_line, script_line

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
        self._kept: tuple[Recording, Remote] | None = None

    def keep(self, recording: Recording, inputs: list[Handle]) -> Remote:
        """Have the engine start the replicas, or give those that it has this recording instead of their last."""
        if any(meta_of(tensor).requires_grad for tensor in inputs):
            raise ValueError("An argument of a step on replicas cannot require a gradient; pass its detach()")
        for check in (_check_outside, _check_carried):
            check(recording, [*inputs, *recording.state])
        last, coordinator = self._kept or (None, None)
        if last is recording and coordinator is not None:
            return coordinator
        names = [name for role in ("inputs", "parameters", "state") for name in recording.program[role]]
        plan = {
            "program": recording.program,
            "forms": recording.forms,
            "effects": recording.effects,
            "written": [names[index] for index in recording.writes],
            "replicas": self._replicas,
            "exchange": self._exchange,
            "sparsity": self._sparsity,
            "same_parameters": last is not None and _parameters(last) == _parameters(recording),
        }
        remote = new_remote()
        if refusal := ask("keep_replicated_program", Loose(plan), Loose(id_of(remote)), coordinator):
            _refuse(*refusal)
        self._kept = recording, remote
        return remote


def _parameters(recording: Recording) -> list[int]:
    return [id_of(tensor) for tensor in recording.state[: len(recording.program["parameters"])]]


def _refuse(what: str, place: str = "") -> NoReturn:
    raise PrepareError(what, place or describe_line(script_line()), purpose="split over replicas")


def _check_outside(recording: Recording, tensors: list[Any]) -> None:
    """A replica gets a separate copy of each tensor, and only values come back."""
    if not all(isinstance(tensor, Handle) for tensor in tensors):
        _refuse("draws from a generator of its own; use the default one")
    if recording.moves:
        _refuse("assigns another tensor to an outside tensor's .data; use copy_ or -=")
    if any(index < len(recording.program["inputs"]) for index in recording.writes):
        _refuse("writes to one of its arguments; change a clone")
    users = Counter(storage_of(tensor) for tensor in tensors)
    if any(users[storage_of(tensors[index])] > 1 for index in recording.writes):
        _refuse("writes to memory that two outside tensors share; take the view inside the step")


def _check_carried(recording: Recording, tensors: list[Any]) -> None:
    """Gradients and optimizer state travel by themselves, so another name for one would not follow it."""
    storages, program = {storage_of(tensor) for tensor in tensors}, recording.program
    named = zip([*program["parameters"], *program["state"]], recording.state, strict=True)
    dropped = cleared_first(program)
    gradients = [gradient_of(tensor) for name, tensor in named if name not in dropped]
    if any(gradient is not None and storage_of(gradient) in storages for gradient in gradients):
        _refuse("uses a gradient that was read before the step; read .grad in the step")
    state = [value for binding in recording.optimizers for *_, value in binding.state()]
    if any(isinstance(value, Handle) and storage_of(value) in storages for value in state):
        _refuse("uses a tensor of its optimizer's state; do that between steps")
