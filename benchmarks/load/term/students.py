"""What a student does in a week, and the check that all of it is still there.

Each save edits main.py and adds a note, and names the earlier notes only by their hashes. So a save that the
server acknowledged and then lost cannot be covered up by the next one.
"""

import hashlib
import json
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from benchmarks.checks import PREPARED_TOLERANCE
from benchmarks.load.client import Site
from benchmarks.load.models import MODELS, Trainer
from benchmarks.load.rig import MIB, worst_error
from benchmarks.load.term.school import OWNER_TOKEN, Refusal, School
from torchyard.cli.errors import CommandError
from torchyard.wire.connection import ConnectionLost

SAVES_A_WEEK = 6
STEPS_A_RUN = 5
EXERCISE = "import torch\n\n" + "".join(f"layer{n} = torch.nn.Linear({n}, {n + 1})\n" for n in range(60))

_CHECKPOINT_BYTES = 3 * MIB
_AT_ANOTHER_COMPUTER = 0.1
_RUNS = 1 / 3
_SAVES_A_CHECKPOINT = 0.02


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass
class Week:
    lesson: str
    secret: str
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """That each write took, by kind."""
    faults: Counter[str] = field(default_factory=Counter)
    runs: list[bool] = field(default_factory=list)
    """Whether each gave native's losses."""


@dataclass
class Copy:
    """A project, as far as the server has acknowledged it."""

    key: str
    code: str = EXERCISE
    notes: dict[str, str] = field(default_factory=dict)
    """Their hashes, by path. A checkpoint is among them."""
    saves: int = 0

    def save(self, school: School, token: str, note: str) -> float:
        """Gives the seconds that it took."""
        path, code = f"notes/{self.saves}.txt", f"{self.code}# {note}\n"
        files = [{"path": "main.py", "text": code}, {"path": path, "text": note}]
        files += [{"path": path, "sha256": sha256} for path, sha256 in self.notes.items()]
        body = {
            "writer": "browser",
            "sequence": self.saves,
            "name": "Lab",
            "entry": "main.py",
            "files": files,
        }
        _, seconds = school.fetch(token, "PUT", f"projects/{self.key}", body)
        self.code, self.saves = code, self.saves + 1
        self.notes[path] = _sha256(note.encode())
        return seconds

    def is_whole(self, school: School, token: str) -> bool:
        expected = {**self.notes, "main.py": _sha256(self.code.encode())}
        listed = school.ask(token, "GET", f"projects/{self.key}")["files"]
        wanted = {"hashes": list(expected.values())}
        texts = school.ask(token, "POST", f"projects/{self.key}/contents", wanted)["contents"]

        def content(sha256: str) -> bytes:
            return (
                texts[sha256].encode()
                if sha256 in texts
                else school.fetch(token, "GET", f"files/{sha256}")[0]
            )

        return {file["path"]: _sha256(content(file["sha256"])) for file in listed} == expected


@dataclass
class Work:
    lesson: str
    copy: Copy
    hand_in: int
    finished: float


class Student:
    def __init__(self, number: int, seed: int) -> None:
        self._name, self._password = f"Student {number}", f"the password of {number}"
        self._chance = random.Random(f"{seed} {number}")
        self._id = self._token = self._first_token = ""
        self._done: list[Work] = []

    def attend(self, school: School, week: Week, native: list[float]) -> None:
        self._join(school, week)
        copy = Copy(f"{week.lesson}-{self._id}")
        for number in range(SAVES_A_WEEK):
            if number == SAVES_A_WEEK // 2:
                self._train(school, week, copy, native)
            note = f"{self._name} tried {self._chance.random()}"
            week.seconds["save"].append(copy.save(school, self._token, note))
        work = {"files": {"main.py": copy.code}, "output": "loss 0.1\n" * 50}
        receipt, seconds = school.fetch(self._token, "POST", f"lessons/{week.lesson}/hand-in", work)
        week.seconds["hand-in"].append(seconds)
        self._done.append(Work(week.lesson, copy, json.loads(receipt)["number"], time.monotonic()))

    def audit(self, school: School, until: float) -> Counter[str]:
        """Of all the weeks' work that was finished by then."""
        tally = Counter[str]()
        for work in self._done:
            if work.finished < until:
                tally.update(saves=work.copy.saves, hand_ins=1, files="model.pt" in work.copy.notes)
                path = f"lessons/{work.lesson}/hand-ins/{self._id}/{work.hand_in}"
                try:
                    handed_in: dict[str, Any] = school.ask(OWNER_TOKEN, "GET", path)["files"]
                    is_whole = work.copy.is_whole(school, self._first_token)
                except Refusal:
                    tally["lost"] += 1
                else:
                    tally["lost"] += not is_whole or handed_in != {"main.py": work.copy.code}
        return tally

    def _join(self, school: School, week: Week) -> None:
        body = {"secret": week.secret, "name": self._name}
        if not self._token or self._chance.random() < _AT_ANOTHER_COMPUTER:
            self._token, body["password"] = "", self._password
        joined = school.ask(self._token, "POST", "join", body)
        week.faults["mistaken"] += self._id not in ("", joined["id"])
        self._id, self._token = joined["id"], joined["token"] or self._token
        self._first_token = self._first_token or self._token

    def _train(self, school: School, week: Week, copy: Copy, native: list[float]) -> None:
        if self._chance.random() < _RUNS:
            try:
                with Site(f"http://127.0.0.1:{school.server.port}/#token={self._token}").run() as client:
                    trainer = Trainer(client, MODELS["tiny"], 0)
                    trainer.train(STEPS_A_RUN)
                week.runs.append(worst_error(trainer.losses, native) <= PREPARED_TOLERANCE)
            except (CommandError, ConnectionLost):
                week.faults["runs cut"] += 1
        if self._chance.random() < _SAVES_A_CHECKPOINT:
            weights = self._chance.randbytes(_CHECKPOINT_BYTES)
            school.fetch(self._token, "POST", f"files?project={copy.key}&path=model.pt", weights)
            copy.notes["model.pt"] = _sha256(weights)
