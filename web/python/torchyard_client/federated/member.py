"""One member of an experiment: it takes the weights, and returns its own."""

import contextlib
import operator
import sys
from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

import torch

from torchyard_client.federated import rest
from torchyard_client.federated.rest import Refused
from torchyard_client.federated.weights import checked_model, load_weights, weights_of

MAX_LOSSES = 100

_MISSED = ("late-update", "not-in-round", "no-open-round", "not-a-member")

_dropped: list[str] = []


class Round(NamedTuple):
    number: int
    epochs: int
    seconds_left: float


class Member:
    """Made by `Experiment.join`. The run's connection is its heartbeat, however long it trains."""

    def __init__(self, experiment: str, model: Any, name: str) -> None:
        self._key: str | None = None
        if not isinstance(name, str):
            raise TypeError(f"A member's name is a str, not {type(name).__name__}. Use join(name, model).")
        self.model = checked_model(model)
        self.name = name
        self.over = False
        """Whether the manager had ended the experiment at the last `poll`."""
        self._experiment = experiment
        self._round: Round | None = None  # the last that was given, until it is answered
        self._join()

    def __del__(self) -> None:
        if self._key is not None:
            _dropped.append(self._path)  # a request here could fall in the middle of another

    def poll(self) -> Round | None:
        """If a new round waits for this member, load its weights into the model and give it."""
        dismiss_dropped()
        try:
            news = rest.ask("POST", f"{self._path}/heartbeat")
        except Refused as refusal:
            if refusal.reason != "not-a-member":
                raise
            self._join()
            news = rest.ask("POST", f"{self._path}/heartbeat")
        self.over = news["over"]
        if news["round"] is None or (self._round and self._round.number == news["round"]["number"]):
            return None
        load_weights(self._experiment, self.model)
        self._round = Round(**news["round"])
        return self._round

    def rounds(self) -> Iterator[Round]:
        """Wait for each round. When the experiment is over, the model gets the final weights."""
        try:
            if not (due := self._wait()):
                print("The manager has ended the experiment, so no round will come.", file=sys.stderr)
            while due:
                yield due
                due = self._wait()
            load_weights(self._experiment, self.model)
        finally:
            with contextlib.suppress(Refused, ConnectionError):
                self.leave()

    def send(self, samples: int, losses: Any = ()) -> bool:
        """Return the model's weights. Gives False, and prints why, if the round ended without them."""
        if self._round is None:
            raise RuntimeError(
                "There is no round to answer. Send once for each that member.rounds() or member.poll() gives."
            )
        query: dict[str, Any] = {"samples": operator.index(samples), "loss": _as_numbers(losses)}
        path = f"{self._path}/updates/{self._round.number}"  # with the key that the round was given to
        weights = weights_of(self.model)
        self._join()  # in case it has expired meanwhile
        try:
            rest.send("PUT", path, weights, **query)
        except Refused as refusal:
            if refusal.reason in _MISSED:
                print(f"The update was not used. {refusal}", file=sys.stderr)
                self._round = None
                return False
            if refusal.reason != "repeated-update":  # which means that only the first answer was lost
                raise
        self._round = None
        return True

    def leave(self) -> None:
        """No round waits for this member any more, until it polls again."""
        self._round = None
        try:
            rest.send("DELETE", self._path, may_repeat=False)
        except Refused as refusal:
            if refusal.reason not in ("not-a-member", "removed"):
                raise

    @property
    def _path(self) -> str:
        return f"{self._experiment}/members/{self._key}"

    def _wait(self) -> Round | None:
        turns = rest.polling()
        while True:
            next(turns)
            if (due := self.poll()) or self.over:
                return due

    def _join(self) -> None:
        fields = {"name": self.name, "key": self._key}
        joined = rest.ask("POST", f"{self._experiment}/members", fields, may_repeat=self._key is not None)
        if joined["key"] != self._key:  # the experiment has begun again, and counts its rounds anew
            self._round = None
        self._key, self.name = joined["key"], joined["name"]


def dismiss_dropped() -> None:
    """As after a cell that joins has run twice. The run would keep them present, and hold every round up."""
    while _dropped:
        with contextlib.suppress(Refused):
            rest.send("DELETE", _dropped.pop())


def _as_numbers(losses: Any) -> list[float]:
    """Of too many, evenly spaced ones are kept, with the first and the last."""
    if losses is None or isinstance(losses, Mapping | Set | str | bytes):
        raise TypeError(f"losses is a number, or several in their order, not {type(losses).__name__}.")
    is_one = isinstance(losses, int | float) or getattr(losses, "ndim", None) == 0
    kept = [losses] if is_one else list(losses)
    if len(kept) > MAX_LOSSES:
        kept = [kept[round(index * (len(kept) - 1) / (MAX_LOSSES - 1))] for index in range(MAX_LOSSES)]
    if kept and all(isinstance(each, torch.Tensor) and each.ndim == 0 for each in kept):
        kept = torch.stack([each.detach().cpu() for each in kept]).tolist()  # one read for all
    return [float(each) for each in kept]
