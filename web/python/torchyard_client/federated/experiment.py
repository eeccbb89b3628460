"""An experiment, as its manager's script and its members' scripts see it."""

import json
import operator
import re
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import ui

from torchyard_client.federated import project, rest
from torchyard_client.federated.member import Member, Round, dismiss_dropped
from torchyard_client.federated.weights import checked_model, load_weights, weights_of

MAX_NAME_CHARS = 100

_ID = re.compile("(?:.*/experiments/|.*[?&]experiment=)?([0-9a-f]{32})/?(?:[#?&].*)?")


class Status(NamedTuple):
    members: list[tuple[str, str]]
    """Each one's name, and "waiting", "training", "sent", "expired", "left" or "removed"."""
    round: Round | None
    rounds: list[dict[str, Any]]
    """Those that have ended."""

    @property
    def present(self) -> list[str]:
        return [name for name, state in self.members if state in ("waiting", "training", "sent")]


class Experiment:
    """Opens your experiment of this name, or the one that this project's link invites to.

    Either way the page first asks whether the script may, and the model gets the experiment's latest weights.
    `fresh` begins yours again from this model, and keeps its past rounds under another name. `files` go into
    the link beside the code, and `join` is the link or id of an experiment to be a member of.
    """

    def __init__(
        self,
        name: str,
        model: Any,
        *,
        fresh: bool = False,
        files: Iterable[str] = (),
        patience: float = 30,
        join: str | None = None,
    ) -> None:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and _is_one_line(name)):
            raise ValueError(
                f"An experiment's name is one line of 1 to {MAX_NAME_CHARS} characters, not {name!r:.120}."
            )
        self.model = checked_model(model)
        invited = _invited_to(name) if join is None else join.strip()
        self.is_manager = invited is None
        if invited is None:
            weights, shared = weights_of(model), project.gather(files)
            rest.obtain_permit("manage", name)
            key = json.loads(rest.send("POST", "", weights, name=name, fresh=fresh, patience=patience))["id"]
            summary = rest.ask("PUT", f"{key}/project", project.describe(name, key, shared))
        elif found := _ID.fullmatch(invited):
            rest.obtain_permit("join", found[1])
            summary = rest.ask("GET", found[1])
        else:
            raise ValueError(f"{invited!r} is neither an experiment's link nor its id of 32 hex digits.")
        self.id: str = summary["id"]
        self.link: str | None = summary["link"]
        self._generation: int = summary["generation"]
        self._rounds: list[dict[str, Any]] = []
        self._knows_of_end = False
        self.load()

    @staticmethod
    def is_invited(name: str) -> bool:
        """Whether this project came from the link of an experiment of this name. It asks no server."""
        invitation = project.invitation()
        return invitation is not None and invitation.name == name

    def join(self, name: str = "", model: Any = None) -> Member:
        """Become a member. A script can be several, each with a model of its own."""
        return Member(self.id, self.model if model is None else model, name)

    def load(self) -> None:
        """Put the latest average into the model."""
        load_weights(self.id, self.model)

    def status(self) -> Status:
        """Ask how things stand, and chart the rounds that have ended since the last time."""
        dismiss_dropped()
        while True:
            state = rest.ask("GET", self.id, after=len(self._rounds))
            if state["generation"] != self._generation:
                self._generation, self._rounds = state["generation"], []
                continue
            for ended in state["rounds"]:
                self._rounds.append(ended)
                if ended["loss"] is not None:
                    ui.log("loss/members", ended["loss"], ended["number"])
            if len(self._rounds) >= state["finished"]:
                members = [(each["name"], each["state"]) for each in state["members"]]
                return Status(members, state["round"] and Round(**state["round"]), list(self._rounds))

    def wait_for_members(self, count: int) -> None:
        """Wait until so many are present, and print who they are meanwhile."""
        shown: list[str] = []
        for _ in rest.polling():
            if (present := self.status().present) != shown:
                print(f"{len(present)} of {count} members: {', '.join(present) or 'none'}")
                shown = present
            if len(present) >= count:
                return

    def remove(self, member: str) -> None:
        """Put the member of this name out. An update that it has sent already still counts."""
        rest.send("DELETE", f"{self.id}/members", name=member)

    def start_round(self, epochs: int = 1, seconds: float = 60) -> Round:
        """Ask all who are present to train. The round ends by itself, at the latest after `seconds`."""
        dismiss_dropped()
        # A loop of rounds must not undo an end that came from the page before the members have heard of it.
        terms = {"epochs": operator.index(epochs), "seconds": float(seconds), "reopen": self._knows_of_end}
        try:
            started = rest.ask("POST", f"{self.id}/rounds", terms, may_repeat=False)
        except rest.Refused as refusal:
            self._knows_of_end |= refusal.reason == "ended"
            raise
        self._knows_of_end = False
        return Round(**started)

    def end_round(self) -> dict[str, Any]:
        """Average what has come, load that into the model, and give the round's summary."""
        status = self.status()
        number = status.round.number if status.round else max(1, len(status.rounds))
        rest.send("POST", f"{self.id}/rounds/{number}/end")
        return self._wait_for(number)

    def run_round(self, epochs: int = 1, seconds: float = 60) -> dict[str, Any]:
        """Start a round and wait for its end. Load the average, and give the round's summary.

        First it waits for a member if there is none, and for the end of a round that is open already.
        """
        while True:
            try:
                number = self.start_round(epochs, seconds).number
            except rest.Refused as refusal:
                if refusal.reason == "no-members":
                    print("The round waits for a member.")
                    self.wait_for_members(1)
                elif refusal.reason != "round-open":
                    raise
                elif earlier := self.status().round:
                    self._wait_for(earlier.number)
            else:
                return self._wait_for(number)

    def end(self) -> None:
        """Tell the members that no more rounds will come."""
        rest.send("POST", f"{self.id}/end")
        self._knows_of_end = True

    def delete(self) -> None:
        """Delete the weights, the rounds and the link."""
        rest.send("DELETE", self.id, may_repeat=False)

    def _wait_for(self, number: int) -> dict[str, Any]:
        for _ in rest.polling():
            status = self.status()
            if len(status.rounds) >= number:
                break
            if status.round is None or status.round.number != number:
                raise rest.Refused("no-open-round", f"The experiment began again during round {number}.")
        self.load()
        return self._rounds[number - 1]


def _is_one_line(text: str) -> bool:
    """`isprintable` would refuse the joiners in emoji and in Persian, and a no-break space."""
    return not any(unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") for each in text)


def _invited_to(name: str) -> str | None:
    invitation = project.invitation()
    if invitation is not None and invitation.name != name:
        print(
            f"This project is invited to {invitation.name!r}, but the script names {name!r}. "
            "So it opens an experiment of your own, and does not join that one.",
            file=sys.stderr,
        )
        return None
    return invitation.id if invitation else None
