"""The weeks of a term, and what goes wrong in each. Prints its findings as JSON."""

import contextlib
import json
import math
import secrets
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.command import run_command, say
from benchmarks.load.rig import MIB, Finding, natively
from benchmarks.load.term.school import OWNER_TOKEN, School
from benchmarks.load.term.students import EXERCISE, SAVES_A_WEEK, STEPS_A_RUN, Copy, Student, Week
from benchmarks.rig.postgresql import PostgreSQL, find_programs
from benchmarks.rig.processes import wait_for

_AT_ONCE = 8
_PAIRED_PROJECTS = 40
_AS_QUICK = 1.15
_FULL_SECONDS = 3
_STRIKING_SECONDS = 120

_ENDLESS_JOB = {
    "program": {
        "version": 1,
        "parameters": ["weight"],
        "ops": [{"op": "torch.sum", "args": [{"ref": "weight"}], "out": "loss"}],
        "outputs": ["loss"],
    },
    "tensors": {"weight": [0.0] * 100_000},
    "optimizer": {"kind": "SGD", "lr": 0.1},
    "steps": 1_000_000,
}


class Term:
    def __init__(self, disk: Path, postgresql: PostgreSQL | None, students: int, seed: int) -> None:
        self._disk, self._postgresql = disk, postgresql
        self._students = [Student(number, seed) for number in range(students)]
        self._native = natively("tiny", "cpu", 1, steps=STEPS_A_RUN)[0].losses
        self._weeks: list[Week] = []
        self._findings: list[Finding] = []
        self._crashes = 0
        self._has_struck = threading.Event()
        self.school = School(disk, postgresql)

    def play(self, weeks: int) -> list[Finding]:
        """The first week and the last are calm, so that their times can be compared."""
        self.school.start()
        troubles = [self._crash, self._fill_disk, self._back_up, *[self._crash, None] * weeks]
        for number, trouble in enumerate([None, *troubles[: weeks - 2], None], 1):
            say(f"week {number}")
            self._week(trouble)
            if trouble == self._back_up:
                self._move()
        final = self._audit(self.school, math.inf)
        faults = sum((week.faults for week in self._weeks), Counter[str]())
        runs = [is_right for week in self._weeks for is_right in week.runs]
        return [
            Finding("students, weeks", f"{len(self._students)}, {weeks}"),
            Finding(
                "times that the server was killed", f"{self._crashes}, which cut {faults['runs cut']} runs"
            ),
            *self._findings,
            _kept("at the end", final),
            Finding("students taken for another", str(faults["mistaken"]), "0", not faults["mistaken"]),
            Finding("runs with native's losses", f"{sum(runs):,} of {len(runs):,}", "all", all(runs)),
            *map(self._slowing, ("save", "hand-in")),
            self._against_an_empty_store(),
        ]

    def _week(self, trouble: Callable[[], None] | None) -> None:
        """The trouble comes when a third of the class has handed in, and before the last third begins."""
        body = {"title": "Lab", "files": {"main.py": EXERCISE}, "capacity": len(self._students)}
        lesson = self.school.ask(OWNER_TOKEN, "POST", "lessons", body)
        self._weeks.append(week := Week(lesson["id"], lesson["urls"][0].partition("#join=")[2]))
        third, self._has_struck = len(self._students) // 3, threading.Event()

        def attend(number: int, student: Student) -> None:
            if trouble and number >= 2 * third:
                self._has_struck.wait(_STRIKING_SECONDS)
            student.attend(self.school, week, self._native)

        with ThreadPoolExecutor(_AT_ONCE) as threads:
            visits = [threads.submit(attend, *each) for each in enumerate(self._students)]
            visits[third].result()
            if trouble:
                trouble()
            for visit in visits:
                visit.result()

    def _crash(self) -> None:
        self._crashes += 1
        self._has_struck.set()
        self.school.crash()

    def _fill_disk(self) -> None:
        """To its last byte, until writes are refused. PostgreSQL may stop, and is then started again."""
        before = self.school.setbacks.copy()

        def use_up_the_databases_spare_room() -> None:
            while self.school.setbacks == before:
                Copy(secrets.token_hex()).save(self.school, OWNER_TOKEN, secrets.token_hex(MIB // 4))

        with ThreadPoolExecutor(1) as thread:
            with tempfile.TemporaryFile(dir=self._disk, buffering=0) as ballast:

                def is_refusing() -> bool:
                    with contextlib.suppress(OSError):
                        while ballast.write(bytes(MIB)):
                            pass
                    return self.school.setbacks != before

                is_refusing()
                self._has_struck.set()
                filling = thread.submit(use_up_the_databases_spare_room)
                wait_for("a write to be refused", is_refusing)
                time.sleep(_FULL_SECONDS)
            if self._postgresql and self._postgresql.has_exited:
                self._postgresql.start()
            filling.result()
        refused = self.school.setbacks - before
        statuses = ", ".join(f"{count} with {status or 'no answer'}" for status, count in refused.items())
        self._findings.append(Finding("requests refused while the disk was full", statuses))

    def _back_up(self) -> None:
        """While students work, and a job writes checkpoints."""
        job = self.school.ask(OWNER_TOKEN, "POST", "submit", _ENDLESS_JOB)["id"]
        wait_for(
            "a checkpoint", lambda: self.school.ask(OWNER_TOKEN, "GET", f"jobs/{job}")["checkpoint_step"]
        )
        began = time.monotonic()
        self._has_struck.set()
        with self._backup() as archive:
            took = f"{archive.stat().st_size / 1e6:,.0f} MB in {time.monotonic() - began:.1f} s"
            state = self.school.ask(OWNER_TOKEN, "DELETE", f"jobs/{job}")["state"]
            self._findings.append(
                Finding("a backup, during a job", took, "the job outlasts it", state == "stopped")
            )
            with self._other_school(archive) as restored:
                self._findings.append(_kept("in that backup", self._audit(restored, began)))

    def _move(self) -> None:
        """The rest of the term is played on a restored store."""
        with self._backup() as archive:
            self.school.close()
            shutil.rmtree(self.school.data_dir)
            self.school = School(self._disk, self._postgresql)
            self.school.command("restore", archive)
        self.school.start()

    @contextlib.contextmanager
    def _backup(self) -> Iterator[Path]:
        self.school.command("backup", archive := self._disk / "backup")
        yield archive
        archive.unlink()

    @contextlib.contextmanager
    def _other_school(self, archive: Path | None = None) -> Iterator[School]:
        with contextlib.closing(School(self._disk, self._postgresql)) as other:
            if archive:
                other.command("restore", archive)
            other.start()
            yield other
        shutil.rmtree(other.data_dir)

    def _audit(self, school: School, until: float) -> Counter[str]:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return sum(threads.map(lambda each: each.audit(school, until), self._students), Counter[str]())

    def _slowing(self, kind: str) -> Finding:
        first, last = (statistics.median(self._weeks[index].seconds[kind]) for index in (0, -1))
        return _compared(f"a {kind} in the last week, of the first", last, first)

    def _against_an_empty_store(self) -> Finding:
        """Save by save in turn, so that a slow spell on the machine weighs on both."""
        with self._other_school() as empty:
            seconds: dict[School, list[float]] = {self.school: [], empty: []}
            for number in range(_PAIRED_PROJECTS):
                copies = {school: Copy(f"probe-{number}") for school in seconds}
                for note in range(SAVES_A_WEEK):
                    for school, copy in copies.items():
                        seconds[school].append(copy.save(school, OWNER_TOKEN, str(note)))
        full, fresh = map(statistics.median, seconds.values())
        return _compared("a save after the term, of one to an empty store", full, fresh)


def _kept(when: str, tally: Counter[str]) -> Finding:
    held = f"{tally['saves']:,} saves, {tally['hand_ins']:,} hand-ins and {tally['files']} large files"
    return Finding(
        f"acknowledged work that is missing {when}", f"{tally['lost']}, of {held}", "0", not tally["lost"]
    )


def _compared(what: str, late: float, early: float) -> Finding:
    figures = f"{late / early:.2f}x ({late * 1000:.1f} and {early * 1000:.1f} ms)"
    return Finding(what, figures, f"at most {_AS_QUICK}x", late <= _AS_QUICK * early)


def main() -> None:
    disk, database = Path(sys.argv[1]), sys.argv[2]
    students, weeks, seed = map(int, sys.argv[3:])
    with contextlib.ExitStack() as stack:
        postgresql = None
        if database == "postgresql":
            if (programs := find_programs()) is None:
                raise BenchmarkError("Install PostgreSQL's server, so that `initdb` is on PATH.")
            postgresql = stack.enter_context(PostgreSQL(programs, disk))
        term = Term(disk, postgresql, students, seed)
        stack.callback(lambda: term.school.close())
        print(json.dumps(term.play(weeks)))


run_command(main)
