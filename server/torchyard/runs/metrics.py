"""Runs and jobs in the metrics, and their ends in the log."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from torchyard.accounts.events import Events
from torchyard.accounts.people import Person
from torchyard.runs.registry import Runs
from torchyard.runs.seats import Entry, Kind, State

_RUN_SECONDS = (1, 5, 15, 60, 300, 900, 3600)


class RunMetrics(Collector):
    def __init__(self, runs: Runs, events: Events) -> None:
        self._runs, self._events = runs, events
        self._cpu = events.counter(
            "ended_cpu_seconds", "Processor time of the runs and jobs that have ended.", "role"
        )
        self._seconds = Histogram(
            "torchyard_run_seconds",
            "From asking to ending.",
            ["kind"],
            buckets=_RUN_SECONDS,
            registry=events.registry,
        )

    def collect(self) -> Iterator[Metric]:
        entries = self._runs.listing()
        counts = Counter((entry.kind, entry.state) for entry in entries)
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
            ("memory_bytes", "The engines' own memory.", sum(entry.usage.memory_bytes for entry in entries)),
            ("device_bytes", "The engines' GPU memory.", sum(entry.usage.device_bytes for entry in entries)),
        ):
            yield GaugeMetricFamily(f"torchyard_{name}", meaning, value)

    def note_end(self, entry: Entry, reason: str) -> None:
        self._cpu.labels(Person(entry.person).role).inc(max(entry.usage.cpu_seconds, 0))
        self._seconds.labels(entry.kind).observe(entry.age_seconds)
        self._events.note(
            f"{entry.kind}_ended",
            person=entry.person,
            id=entry.id,
            reason=reason,
            limit=self._events.limit_in(reason),
            slowed=entry.slowed or None,
            seconds=round(entry.age_seconds, 3),
            cpu_seconds=round(entry.usage.cpu_seconds, 3),
            memory_bytes=entry.usage.memory_bytes,
            device_bytes=entry.usage.device_bytes,
            bytes_in=entry.bytes_in,
            bytes_out=entry.bytes_out,
        )
