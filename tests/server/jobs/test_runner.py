"""A job and its seat. The engine is a stand-in that never answers."""

import asyncio
import json
from unittest import mock

from support.jobs import noisy_training
from torchyard.db.database import Database
from torchyard.engine.system.limits import Usage
from torchyard.jobs import responses
from torchyard.jobs.runner import Jobs
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import JobStore
from torchyard.jobs.submissions import make_submission
from torchyard.pool.base import Capacity
from torchyard.runs.registry import Runs


def test_a_job_whose_seat_is_stopped_loses_its_engine_and_fails_with_the_reason(tmp_path):
    async def main():
        sent = asyncio.Event()
        engine = mock.Mock(backlog=0, usage=Usage(), write=lambda data: sent.set())
        runs = Runs(mock.Mock(capacity=Capacity(2, 2**34), acquire=mock.AsyncMock(return_value=engine)))
        jobs = Jobs(JobStore(database, limits), runs, limits)
        job, _ = await jobs.submit("owner", "", make_submission(noisy_training(3), [], None, limits), None)
        await asyncio.wait_for(sent.wait(), 30)
        runs.stop(job.id, "The owner stopped it.")
        assert engine.kill.called
        await responses.wait_for_end(jobs, job.id, 30)
        return (await jobs.store.read(job.id)).job

    database, limits = Database(None, tmp_path), JobSettings()
    try:
        job = asyncio.run(main())
    finally:
        database.close()
    assert job.state == "failed"
    assert json.loads(job.error)["message"].endswith("The owner stopped it.")
