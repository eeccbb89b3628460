"""Makes plans on threads of their own, and remembers them, so that a class resolves each request once."""

import contextlib
import hashlib
import json
import logging
import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from torchyard.accounts.people import Person
from torchyard.accounts.rates import RateLimit
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreError
from torchyard.fetching.reader import failure
from torchyard.http.problems import Problem
from torchyard.packages import libraries
from torchyard.packages.candidates import Finder
from torchyard.packages.index import Asker, Index
from torchyard.packages.resolving import Resolution
from torchyard.packages.settings import PackageSettings
from torchyard.packages.store import Packages
from torchyard.packages.targets import Target
from torchyard.packages.wanted import Wanted
from torchyard.wire.packages import Plan, Wheel

logger = logging.getLogger(__name__)

MAX_PLANS = 2000
_AT_ONCE = 8
# Resolving is Python in the server's own process, and a visitor may be anyone.
_VISITORS_AT_ONCE = 2
VISITOR_CPU_SECONDS = 20
_KEEP_SECONDS, _KEEP_BRIEFLY_SECONDS = 24 * 3600, 600
_TURN_SECONDS = 0.05


class _Ended(Exception):
    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state


class Job(Asker):
    """`state` is as in `wire/packages.py`. Unless `is_permitted`, it ends as "asking" before it would fetch."""

    def __init__(self, wanted: Wanted, person: Person, is_permitted: bool, seconds: float) -> None:
        super().__init__(person)
        self.wanted, self._is_permitted, self._seconds = wanted, is_permitted, seconds
        self.state: dict[str, Any] = {"state": "working", "progress": ""}
        self.ended, self.is_cancelled = threading.Event(), False
        self._deadline = time.monotonic() + seconds
        self._cpu_seconds, self._thread = 0.0, threading.local()

    def before_fetching(self, url: str) -> None:
        if not self._is_permitted:
            raise _Ended({"state": "asking", "url": url})

    def waiting(self, progress: str) -> None:
        self.check()
        self.state = {"state": "working", "progress": progress}

    def check(self) -> None:
        before, self._thread.seconds = getattr(self._thread, "seconds", 0), time.thread_time()
        self._cpu_seconds += self._thread.seconds - before
        if self.person.role == "visitor" and self._cpu_seconds > VISITOR_CPU_SECONDS:
            detail = (
                f"Finding the packages took more than the {VISITOR_CPU_SECONDS} seconds of computing that a "
                "visitor has for it. Ask for fewer at a time."
            )
            raise _Ended({"state": "failed", "kind": "timeout", "detail": detail})
        if self.is_cancelled or time.monotonic() > self._deadline:
            detail = (
                f"Finding the packages took more than {self._seconds:g} seconds (TORCHYARD_INSTALL_SECONDS). "
                "Try again, and it goes on from what has arrived."
            )
            raise _Ended({"state": "failed", "kind": "timeout", "detail": detail})


class Planner:
    """Any thread may use it."""

    def __init__(
        self, data_dir: Path, target: Target, store: Packages | None = None, disk: StoreSettings | None = None
    ) -> None:
        self._settings = settings = PackageSettings()
        self.index = Index(data_dir, settings.package_index, disk)
        self._target, self._store = target, store
        self._folder = self.index.cache.folder.parent / "plans-v1"
        self._rate = RateLimit(settings.installs_a_minute, "new installs", "TORCHYARD_INSTALLS_A_MINUTE")
        self._lock = threading.Lock()
        self._under_way: dict[str, Person] = {}

    def start(self, wanted: Wanted, person: Person, is_permitted: bool = True) -> Job:
        job = Job(wanted, person, is_permitted, self._settings.install_seconds)
        threading.Thread(target=self._run, args=[job], name="resolve", daemon=True).start()
        return job

    def _run(self, job: Job) -> None:
        try:
            job.state = {"state": "ready", "plan": self._plan(job)}
        except _Ended as end:
            job.state = end.state
        except Problem as problem:
            job.state = failure(problem)
        except StoreError as error:
            job.state = {"state": "failed", "kind": "store-failed", "detail": str(error)}
        except Exception:
            logger.exception("Resolving packages failed.")
            detail = "Something failed inside the server. Its log says what."
            job.state = {"state": "failed", "kind": "fetch-failed", "detail": detail}
        job.ended.set()

    def _plan(self, job: Job) -> Plan:
        finder = Finder(job.wanted, self._target, self.index, self._store, job)
        stocked = sorted(package.sha256 for _, package in finder.stocked.values())
        facts = job.wanted.model_dump(), self.index.url, self._target.markers, stocked, libraries.TESTED
        key = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
        while (plan := self._remembered(key, finder)) is None and not self._take_turn(key, job.person):
            job.waiting("Waiting for the server, which is finding other packages")
            time.sleep(_TURN_SECONDS)
        if plan is not None:
            return plan
        try:
            plan = Resolution(finder, self.index, self._store).plan()
            # What one person had to do without must not be held against the next.
            if not plan["errors"] and not (finder.outages and self.index.refusal_for(job.person)):
                is_brief = job.wanted.upgrade or finder.outages
                self._remember(key, plan, _KEEP_BRIEFLY_SECONDS if is_brief else _KEEP_SECONDS)
            return plan
        finally:
            with self._lock:
                del self._under_way[key]

    def _take_turn(self, key: str, person: Person) -> bool:
        with self._lock:
            theirs = list(self._under_way.values()).count(person)
            if key in self._under_way or len(self._under_way) >= _AT_ONCE or theirs >= _AT_ONCE // 2:
                return False
            visitors = sum(each.role == "visitor" for each in self._under_way.values())
            if person.role == "visitor" and visitors >= _VISITORS_AT_ONCE:
                return False
            if not person.administers:
                self._rate.spend(person.id)
            self._under_way[key] = person
            return True

    def _remembered(self, key: str, finder: Finder) -> Plan | None:
        try:
            record = json.loads((self._folder / key).read_bytes())
        except (OSError, ValueError):
            return None
        plan: Plan = record["plan"]
        if time.time() > record["until"] and not self.index.refusal_for(finder.asker.person):
            return None
        return plan if all(self._has(wheel, finder) for wheel in plan["wheels"]) else None

    def _has(self, wheel: Wheel, finder: Finder) -> bool:
        if wheel["source"] == "index" or self._store is None:
            return self.index.has(wheel["sha256"])
        return self._store.path(*finder.stocked[wheel["name"]]).exists()

    def _remember(self, key: str, plan: Plan, seconds: float) -> None:
        if not any(wheel["source"] == "index" for wheel in plan["wheels"]):
            return  # it is as quick to make again
        with contextlib.suppress(OSError):  # a full disk costs only time
            self._folder.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as scratch:
                json.dump({"until": time.time() + seconds, "plan": plan}, scratch)
            os.replace(scratch.name, self._folder / key)
            for path in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MAX_PLANS]:
                path.unlink()
