import asyncio
import json

import pytest

from torchyard.runs import jobs
from torchyard.runs.pool import EngineUnavailable


class EmptyPool:
    async def acquire(self):
        raise EngineUnavailable("No engine today.")


@pytest.mark.parametrize(("limit", "value"), [("MAX_KEPT", 3), ("MAX_KEPT_BYTES", 600)])
def test_the_oldest_ended_jobs_are_forgotten(monkeypatch, limit, value):
    monkeypatch.setattr(jobs, limit, value)

    async def main():
        store, submitted = jobs.Jobs(EmptyPool(), max_seconds=60), []
        for _ in range(6):
            submitted.append(store.submit(b""))
            await submitted[-1].done.wait()
        return [store.get(job.id) for job in submitted]

    kept = asyncio.run(main())
    assert [job is not None for job in kept] == [False] * 3 + [True] * 3
    assert json.loads(kept[-1].as_json())["error"]["message"] == "No engine today."
