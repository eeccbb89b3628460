"""Nothing expires but by the owner's choice, on real SQLite and real PostgreSQL."""

import asyncio
import time
import types

import pytest
from sqlalchemy import insert, select, update

from support.databases import add_share
from torchyard.accounts import events, rates
from torchyard.db import items, tables
from torchyard.federated.settings import ExperimentSettings
from torchyard.federated.store import ExperimentStore
from torchyard.http.problems import Problem
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import JobStore, Submission
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares

run, DAY = asyncio.run, 86_400


def test_a_term_applies_to_what_is_stored_from_when_it_is_set_until_it_is_unset(connect, monkeypatch):
    database = connect()

    def start(**days):
        with monkeypatch.context() as patch:
            for kind, count in days.items():
                patch.setenv(f"TORCHYARD_{kind}_DAYS", str(count))
            stores = (
                Shares(database, ShareSettings()),
                JobStore(database, JobSettings()),
                ExperimentStore(database, ExperimentSettings()),
            )
        for store in stores:
            store.apply_term()
        run(items.drop_expired(database))
        return stores

    def days_left():
        ends = dict(run(database.rows(select(tables.items.c.id, tables.items.c.expires))))
        return [ends[each.id] and round((ends[each.id] - time.time()) / DAY) for each in stored]

    shares, jobs, experiments = start()
    plain, pinned, linked = (add_share(shares, pinned=pin)[0] for pin in (False, True, False))
    ended, unfinished = (run(jobs.add("owner", "", Submission(1, {}, "", None), None))[0] for _ in range(2))
    run(jobs.stop(ended.id))
    experiment = run(experiments.change(run(experiments.add("owner", "", b"w", 30)), share=linked.id))
    stored = plain, pinned, ended, unfinished, experiment, linked
    run(database.execute(update(tables.items).values(created=0)))
    assert days_left() == [None] * 6

    start(SHARE=7, JOB=3)
    assert days_left() == [7, None, 3, None, None, None]
    run(database.execute(update(tables.items).values(expires=tables.items.c.expires - DAY)))
    shares, _, _ = start(SHARE=7, JOB=30, EXPERIMENT=9)
    assert days_left() == [6, None, 30, None, 9, 9]
    assert add_share(shares)[0].expires == pytest.approx(time.time() + 7 * DAY, abs=60)

    run(database.execute(update(tables.items).values(expires=tables.items.c.expires - 99 * DAY)))
    start()
    assert days_left() == [None] * 6


def test_pages_of_a_listing_miss_nothing_that_was_made_at_one_moment(connect):
    database, ids, seen = connect(), [f"{n:04}" for n in range(2000)], []
    rows = [{"id": id, "kind": "job", "person": "ada", "created": int(id) // 7, "size": 1} for id in ids]
    run(database.write(lambda connection: connection.execute(insert(tables.items), rows)))
    everything = select(tables.items.c.id)
    while page := run(database.rows(items.newest_first(everything, "ada", *seen[-1:]).limit(200))):
        seen += [row.id for row in page]
    assert seen == ids[::-1]


def test_the_log_keeps_every_line(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_FILE_BYTES", 300)
    log = events.Events(tmp_path / "events.jsonl")
    for number in range(50):
        log.note("something", number=number)
    log.close()
    files = list(tmp_path.iterdir())
    assert len(files) > 10 and sum(path.read_text().count("\n") for path in files) == 50


def test_a_days_flood_of_refusals_adds_little_to_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_REFUSALS_A_DAY", 50)
    clock = types.SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(rates, "time", clock)
    now, path = 0, tmp_path / "events.jsonl"
    log = events.Events(path)
    for minute in range(24 * 60):
        now = 60 * minute
        log.refused({}, Problem(401, "bad-token", "That token is wrong."))
    log.close()
    assert len(path.read_text().splitlines()) == 99
