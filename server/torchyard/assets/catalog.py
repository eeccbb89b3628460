"""What anyone may ask: whether the server is up, and which examples it has."""

import base64
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from torchyard.assets.build import Build
from torchyard.assets.examples import Example
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.pool.base import Pool
from torchyard.sources import fingerprint

router = APIRouter(tags=["catalog"])


@dataclass(frozen=True)
class Health:
    status: str
    build: str
    client: str
    backend: str
    confined: bool
    fallback: str | None
    """Why the server computes on the CPU although its machine has a GPU."""


@dataclass(frozen=True)
class ExampleSummary:
    name: str
    title: str
    description: str
    thumbnail: str | None
    """The path of a picture of its canvas."""


@dataclass(frozen=True)
class ExampleProject(ExampleSummary):
    entry: str
    files: dict[str, str]
    binary_files: dict[str, str]
    """The files that are not UTF-8 text, in base64."""


@router.get("/health")
async def health(build: Injected[Build], pool: Injected[Pool]) -> Health:
    return Health(
        "ok", build.name, build.client, pool.backend, not pool.confinement_gaps, pool.fallback or None
    )


@router.get("/examples")
async def list_examples(request: Request, build: Injected[Build]) -> list[ExampleSummary]:
    return [_summary(request, example) for example in build.examples.values()]


@router.get("/examples/{name}.webp", response_class=Response)
async def get_thumbnail(name: str, build: Injected[Build]) -> Response:
    picture = _find(name, build.examples).thumbnail
    if picture is None:
        raise Problem(404, "no-such-thumbnail", f"The example {name!r} has no thumbnail.")
    return Response(picture, media_type="image/webp", headers={"cache-control": "public, max-age=31536000"})


@router.get("/examples/{name}")
async def get_example(name: str, request: Request, build: Injected[Build]) -> ExampleProject:
    example = _find(name, build.examples)
    texts, binaries = {}, {}
    for path, content in example.files.items():
        try:
            texts[path] = content.decode()
        except UnicodeDecodeError:
            binaries[path] = base64.b64encode(content).decode()
    return ExampleProject(
        **vars(_summary(request, example)), entry=example.entry, files=texts, binary_files=binaries
    )


def _find(name: str, examples: dict[str, Example]) -> Example:
    if name not in examples:
        raise Problem(404, "no-such-example", f"There is no example {name!r}. Try {', '.join(examples)}.")
    return examples[name]


def _summary(request: Request, example: Example) -> ExampleSummary:
    address = None
    if example.thumbnail is not None:
        # The hash lets a browser keep the picture until it changes.
        path = request.url_for("get_thumbnail", name=example.name).path
        address = f"{path}?v={fingerprint({example.name: example.thumbnail})}"
    return ExampleSummary(example.name, example.title, example.description, address)
