"""What happens on the server, as JSON lines and as Prometheus's metrics.

An event holds only ids, numbers and the server's own words: never a path, a header, a body or a name. So no
token, secret or ticket can reach the log, wherever a client puts one.
"""

import contextlib
import json
import logging
import os
import re
import sys
from collections import deque
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from starlette.types import Scope

from torchyard.accounts.auth import PERSON_KEY
from torchyard.accounts.quotas import check_disk
from torchyard.accounts.rates import Bucket
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreFull
from torchyard.http.problems import Problem
from torchyard.settings import SettingsError
from torchyard.variables import DAY

FORMAT = 1

_FILE_BYTES = 10 * 2**20
_RECENT = 200
_REFUSALS_A_SECOND = 20
_REFUSALS_A_DAY = 20_000
_LIMIT_STATUSES = (413, 429, 503, 507)  # these name a limit, and quote nothing from the request
_SETTING = re.compile(r"TORCHYARD_[A-Z_]+")


class Events:
    def __init__(self, log: Path | None) -> None:
        """With no `log`, the lines go to standard error."""
        self.recent: deque[dict[str, Any]] = deque(maxlen=_RECENT)
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._handler, self._log, self._limits_of_store = _open(log), log, StoreSettings()
        self._refusal_lines = (
            Bucket(_REFUSALS_A_SECOND, _REFUSALS_A_SECOND),
            Bucket(_REFUSALS_A_DAY / DAY, _REFUSALS_A_DAY),
        )
        self._refusals_skipped = 0
        self._events = self.counter("events", "Events, as in the log.", "event")
        self._refusals = self.counter("refusals", "Requests refused.", "status", "problem")
        self._limits = self.counter("limits_hit", "Requests refused, and runs ended, by a limit.", "limit")

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"torchyard_{name}", meaning, labels, registry=self.registry)

    def note(self, event: str, **fields: str | float | None) -> None:
        self._events.labels(event).inc()
        self._write(event, fields)

    def refused(self, scope: Scope, problem: Problem) -> None:
        limit = self.limit_in(str(problem)) if problem.status in _LIMIT_STATUSES else None
        self._refusals.labels(problem.status, problem.kind).inc()
        # Anyone can cause refusals, and must not be able to flood the log, or fill the disk with it.
        if any(each.level < 1 for each in self._refusal_lines) or not self._has_room():
            self._refusals_skipped += 1
            return
        for each in self._refusal_lines:
            each.spend(1)
        skipped, self._refusals_skipped = self._refusals_skipped, 0
        person, route = scope.get(PERSON_KEY), getattr(scope.get("route"), "name", "none")
        fields = {"status": problem.status, "problem": problem.kind, "route": route, "limit": limit}
        self._write("refused", {"person": person and person.id, **fields, "skipped": skipped or None})

    def close(self) -> None:
        self._handler.close()

    def limit_in(self, sentence: str) -> str | None:
        """Counts the limit that the sentence names, if any."""
        if match := _SETTING.search(sentence):
            self._limits.labels(match[0]).inc()
        return match[0] if match else None

    def _has_room(self) -> bool:
        try:
            if self._log is not None:
                check_disk(self._log.parent, self._limits_of_store, 0)
        except (StoreFull, OSError):
            return False
        return True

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

    def doRollover(self) -> None:
        """A full file is kept, under the time of its end."""
        if self.stream:
            self.stream.close()
        self.stream = None
        with contextlib.suppress(FileNotFoundError):
            os.rename(self.baseFilename, f"{self.baseFilename}.{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk every line fails. Say so once, rather than with a traceback for each."""
        if not self._has_failed:
            self._has_failed = True
            logging.warning("Lines may be missing from the log %s: %s", self.baseFilename, sys.exception())


def _open(log: Path | None) -> logging.Handler:
    if log is None:
        return logging.StreamHandler(sys.stderr)
    try:
        return _LogFile(log, maxBytes=_FILE_BYTES)
    except OSError as error:
        raise SettingsError(f"Cannot write the log {log}: {error.strerror}. Choose another --log.") from None
