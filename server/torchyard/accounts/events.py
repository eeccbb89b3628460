"""What happens on the server, as JSON lines and as Prometheus's metrics.

An event holds only ids, numbers and the server's own words: never a path, a header, a body or a name. So no
token, secret or ticket can reach the log, wherever a client puts one.
"""

import json
import logging
import re
import sys
import time
from collections import Counter as Tally
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from torchyard.accounts.people import Person
from torchyard.http.problems import Problem
from torchyard.runs.registry import Runs
from torchyard.runs.seats import Entry, Kind, State
from torchyard.settings import SettingsError

FORMAT = 1

_FILE_BYTES = 10 * 2**20
_OLDER_FILES = 4
_RECENT = 200
_REFUSALS_A_SECOND = 20
_LIMIT_STATUSES = (413, 429, 503, 507)  # these name a limit, and quote nothing from the request
_SETTING = re.compile(r"TORCHYARD_[A-Z_]+")
_RUN_SECONDS = (1, 5, 15, 60, 300, 900, 3600)


class Events:
    def __init__(self, runs: Runs, log: Path | None) -> None:
        """With no `log`, the lines go to standard error."""
        self.recent: deque[dict[str, Any]] = deque(maxlen=_RECENT)
        self._handler = _open(log)
        self._second, self._refusals_noted, self._refusals_skipped = 0, 0, 0

        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Present(runs))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"torchyard_{name}", meaning, labels, registry=registry)

        self._events = counter("events", "Events, as in the log.", "event")
        self._refusals = counter("refusals", "Requests refused.", "status", "problem")
        self._limits = counter("limits_hit", "Requests refused, and runs ended, by a limit.", "limit")
        self._cpu = counter(
            "ended_cpu_seconds", "Processor time of the runs and jobs that have ended.", "role"
        )
        self._seconds = Histogram(
            "torchyard_run_seconds",
            "From asking to ending.",
            ["kind"],
            buckets=_RUN_SECONDS,
            registry=registry,
        )
        runs.on_end.append(self._ended)

    def note(self, event: str, **fields: str | float | None) -> None:
        self._events.labels(event).inc()
        self._write(event, fields)

    def refused(self, problem: Problem, route: str, person: Person | None) -> None:
        limit = self._limit_in(str(problem)) if problem.status in _LIMIT_STATUSES else None
        self._refusals.labels(problem.status, problem.kind).inc()
        # Anyone can cause refusals, and must not be able to crowd the rest out of the log at once.
        if (second := int(time.monotonic())) != self._second:
            self._second, self._refusals_noted = second, 0
        if self._refusals_noted >= _REFUSALS_A_SECOND:
            self._refusals_skipped += 1
            return
        self._refusals_noted += 1
        skipped, self._refusals_skipped = self._refusals_skipped, 0
        who = person and person.id
        fields = {"status": problem.status, "problem": problem.kind, "route": route, "limit": limit}
        self._write("refused", {"person": who, **fields, "skipped": skipped or None})

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def close(self) -> None:
        self._handler.close()

    def _ended(self, entry: Entry, reason: str) -> None:
        self._cpu.labels(Person(entry.person).role).inc(max(entry.use.cpu_seconds, 0))
        self._seconds.labels(entry.kind).observe(entry.age_seconds)
        self.note(
            f"{entry.kind}_ended",
            person=entry.person,
            id=entry.id,
            reason=reason,
            limit=self._limit_in(reason),
            slowed=entry.slowed or None,
            seconds=round(entry.age_seconds, 3),
            cpu_seconds=round(entry.use.cpu_seconds, 3),
            memory_bytes=entry.use.memory_bytes,
            device_bytes=entry.use.device_bytes,
            bytes_in=entry.bytes_in,
            bytes_out=entry.bytes_out,
        )

    def _limit_in(self, sentence: str) -> str | None:
        """Counts the limit that the sentence names, if any."""
        if match := _SETTING.search(sentence):
            self._limits.labels(match[0]).inc()
        return match[0] if match else None

    def _write(self, event: str, fields: dict[str, Any]) -> None:
        line = {
            "format": FORMAT,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "event": event,
        }
        line |= {name: value for name, value in fields.items() if value is not None}
        self.recent.append(line)
        self._handler.handle(logging.makeLogRecord({"msg": json.dumps(line)}))


class _LogFile(RotatingFileHandler):
    _has_failed = False

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk every line fails. Say so once, rather than with a traceback for each."""
        if not self._has_failed:
            self._has_failed = True
            logging.warning("Lines may be missing from the log %s: %s", self.baseFilename, sys.exception())


def _open(log: Path | None) -> logging.Handler:
    if log is None:
        return logging.StreamHandler(sys.stderr)
    try:
        return _LogFile(log, maxBytes=_FILE_BYTES, backupCount=_OLDER_FILES)
    except OSError as error:
        raise SettingsError(f"Cannot write the log {log}: {error.strerror}. Choose another --log.") from None


class _Present(Collector):
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def collect(self) -> Iterator[Metric]:
        entries = self._runs.listing()
        counts = Tally((entry.kind, entry.state) for entry in entries)
        runs = GaugeMetricFamily(
            "torchyard_runs", "Runs and jobs, seated or queued.", labels=["kind", "state"]
        )
        for kind in get_args(Kind):
            for state in get_args(State):
                runs.add_metric([kind, state], counts[kind, state])
        yield runs
        for name, meaning, value in (
            ("seats", "Runs and jobs that there may be at a time.", self._runs.seats),
            ("people", "People with a run or a job.", len({entry.person for entry in entries})),
            ("memory_bytes", "The engines' own memory.", sum(entry.use.memory_bytes for entry in entries)),
            ("device_bytes", "The engines' GPU memory.", sum(entry.use.device_bytes for entry in entries)),
        ):
            yield GaugeMetricFamily(f"torchyard_{name}", meaning, value)
