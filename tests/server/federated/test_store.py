"""Stored experiments, on real SQLite and real PostgreSQL."""

import asyncio

import pytest

from support.databases import LARGE, add_share, count
from torchyard.db import StoreFull, tables
from torchyard.federated.settings import ExperimentSettings
from torchyard.federated.store import ExperimentStore, FinishedRound
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares

run = asyncio.run


def test_an_experiments_rounds_weights_and_share_are_kept_and_dropped_together(connect):
    database, limits = connect(), ExperimentSettings(store_bytes=2 * len(LARGE))
    store, shares = ExperimentStore(database, limits), Shares(database, ShareSettings(share_seconds=5))
    share, _ = add_share(shares)
    record = run(store.change(run(store.add("owner", "'); --", b"first", 30)), share=share.id))
    summary = FinishedRound(
        number=1, epochs=2, ending="complete", samples=3, loss=0.1, losses=[0.1], updates=[], missing=["é"]
    )
    record = run(store.add_round(record, summary, LARGE))
    with pytest.raises(StoreFull):
        run(store.restart(record, 2 * LARGE, 30))

    store = ExperimentStore(connect(), limits)
    assert run(store.newest("owner", 9)) == [record]
    assert (run(store.rounds(record.id, 0, 9)), run(store.weights(record.id))) == ([summary], LARGE)
    assert run(shares.get(share.id)).expires == record.expires
    record = run(store.restart(record, b"second", 30))
    assert (run(store.get(record.id)), record.generation, record.share) == (record, 2, share.id)
    assert (run(store.rounds(record.id, 0, 9)), run(store.weights(record.id))) == ([], b"second")
    past = run(store.named("owner", "'); -- (run 1)"))
    assert (run(store.rounds(past.id, 0, 9)), run(store.weights(past.id))) == ([summary], LARGE)
    record = run(store.restart(record, b"third", 30))  # with no rounds, there is nothing to keep
    assert run(store.newest("owner", 9)) == [record, past]
    run(store.remove(record))
    run(store.remove(past))
    assert count(database, tables.items) == count(database, tables.blobs) == 0
