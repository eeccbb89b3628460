"""Who is in an experiment. This lives in memory only."""

import itertools
import secrets
import time
from dataclasses import dataclass
from typing import Literal

from torchyard.http.problems import Problem

MAX_MEMBERS = 100
MAX_NAME_CHARS = 40
MEMBERS_A_PERSON = 16
"""The manager, who may simulate a crowd, is exempt."""


@dataclass(eq=False)
class Member:
    person: str
    name: str
    """No other member has it."""
    wanted: str
    """The name that it asked for."""
    key: str = ""
    run: str | None = None
    """The run that it joined from. While that is alive, so is the member."""
    heard: float = 0.0
    sent: int = 0
    """The last round in which an update of its was taken."""
    state: Literal["present", "expired", "left", "removed"] = "present"


class Roster:
    def __init__(self, manager: str) -> None:
        self.members: list[Member] = []
        self._manager = manager
        self._joins = 0
        self.last_joined = time.monotonic()

    @property
    def present(self) -> list[Member]:
        return [member for member in self.members if member.state == "present"]

    def join(self, person: str, name: str, key: str | None, run: str | None) -> Member:
        """A member that comes back, by its key or else its name, keeps its place in the open round."""
        member = self._find(person, key or "")
        if member is None or member.state != "present":
            self._check_quota(person)
        if member is None:
            member = self._absent(person, name) or self._add(person, name)
            member.key = secrets.token_hex(16)
        member.state, member.run = "present", run
        member.heard = self.last_joined = time.monotonic()
        return member

    def note_heartbeat(self, person: str, key: str) -> Member:
        member = self._find(person, key)
        if member is None:
            raise Problem(410, "not-a-member", "The experiment has no such member now. Join again.")
        if member.state != "present":
            reason = "has left" if member.state == "left" else "sent no heartbeat for too long"
            raise Problem(410, "not-a-member", f"{member.name} {reason}. Join again.")
        member.heard = time.monotonic()
        return member

    def remove(self, name: str) -> None:
        member = next((each for each in self.members if each.name == name), None)
        if member is None:
            raise Problem(404, "no-such-member", f"The experiment has no member named {name!r}.")
        member.state = "removed"

    def _find(self, person: str, key: str) -> Member | None:
        member = next((each for each in self.members if (each.person, each.key) == (person, key)), None)
        if member is not None and member.state == "removed":
            raise Problem(403, "removed", f"The manager has removed {member.name} from the experiment.")
        return member

    def _absent(self, person: str, name: str) -> Member | None:
        """With no name there is none: a whole class may be one person, through the owner's token."""
        gone = [each for each in self.members if each.person == person and each.state in ("left", "expired")]
        named = (each for each in gone if each.name == name)
        numbered = (each for each in gone if name and each.wanted == name)
        return next(itertools.chain(named, numbered), None)

    def _add(self, person: str, name: str) -> Member:
        if len(self.members) >= MAX_MEMBERS:
            gone = next((each for each in self.members if each.state != "present"), None)
            if gone is None:
                raise Problem(429, "too-many-members", f"The experiment is full, at {MAX_MEMBERS} members.")
            self.members.remove(gone)
        self._joins += 1
        self.members.append(Member(person, self._unused(name or f"member {self._joins}"), name))
        return self.members[-1]

    def _unused(self, name: str) -> str:
        taken = {member.name for member in self.members}
        numbered = (f"{name[: MAX_NAME_CHARS - 6]} ({count})" for count in itertools.count(2))
        return next(each for each in itertools.chain([name], numbered) if each not in taken)

    def _check_quota(self, person: str) -> None:
        theirs = sum(each.person == person for each in self.present)
        if person != self._manager and theirs >= MEMBERS_A_PERSON:
            raise Problem(429, "too-many-members", f"One person may have {MEMBERS_A_PERSON} members here.")
