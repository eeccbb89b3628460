"""The local pool by itself."""

import asyncio

from support.jobs import job, op
from torchyard.engine.process.parent import EngineOptions
from torchyard.jobs.training import Training
from torchyard.pool.environment import engine_environment
from torchyard.pool.local import LocalPool
from torchyard.wire.jobs import encode_job, listed_losses

PRODUCT = job(
    op("torch.ones", [64, 64], out="square"),
    op("torch.matmul", {"ref": "square"}, {"ref": "square"}, out="product"),
    op("torch.mean", {"ref": "product"}),
)


def multiply(options):
    async def main():
        pool = LocalPool(options)
        try:
            await pool.start()
            training = Training(await pool.acquire(), 0)
            await training.start(encode_job(PRODUCT))
            return pool, await training.next()
        finally:
            await pool.close()

    return asyncio.run(main())


def test_engines_can_start_afresh_where_forking_is_unsafe():
    _, answer = multiply(EngineOptions("cpu", fresh_interpreter=True))
    assert listed_losses(answer["losses"]) == [64.0], answer


def test_engines_inherit_pytorchs_settings_and_no_secrets(monkeypatch):
    kept = {"OMP_NUM_THREADS": "3", "CUDA_VISIBLE_DEVICES": "1"}
    dropped = {"TORCHYARD_TOKEN": "secret", "NVIDIA_API_KEY": "secret", "DATABASE_URL": "secret"}
    for name, value in (kept | dropped).items():
        monkeypatch.setenv(name, value)
    environment = engine_environment()
    assert kept.items() <= environment.items()
    assert "secret" not in environment.values()
