"""What anyone may ask: whether the server is up, and which examples it has."""

from dataclasses import dataclass

from fastapi import APIRouter

from torchyard.api.problems import Problem
from torchyard.api.services import Injected
from torchyard.assets.examples import Example, ExampleSummary

router = APIRouter()


@dataclass(frozen=True)
class Health:
    status: str
    build: str
    client: str
    backend: str
    confined: bool


@router.get("/health")
async def health(services: Injected) -> Health:
    build, pool = services.build, services.pool
    return Health("ok", build.name, build.client, pool.backend, confined=not pool.confinement_gaps)


@router.get("/examples")
async def list_examples(services: Injected) -> list[ExampleSummary]:
    return [
        ExampleSummary(each.name, each.title, each.description) for each in services.build.examples.values()
    ]


@router.get("/examples/{name}")
async def get_example(name: str, services: Injected) -> Example:
    examples = services.build.examples
    if name not in examples:
        raise Problem(404, "no-such-example", f"There is no example {name!r}. Try {', '.join(examples)}.")
    return examples[name]
