"""Saving, listing, naming and deleting a project's kept runs."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller
from torchyard.accounts.uploads import Uploads
from torchyard.http.bodies import read_body, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body, other_answer
from torchyard.projects import bodies
from torchyard.projects.file_routes import BYTES
from torchyard.projects.kept_runs import KeptRuns

router = APIRouter(prefix="/projects/{id}/runs", tags=["projects"])

Place = Annotated[str, Path(pattern=bodies.PLACE)]
RunId = Annotated[str, Path(pattern=bodies.KEY)]


class ListedKeptRun(BaseModel):
    id: str
    sequence: int
    name: str
    tick: bool | None
    summary: str


class KeptRunList(BaseModel):
    runs: list[ListedKeptRun]
    deleted: list[str] = Field(description="The ids of those that were deleted, or moved to another project.")


@router.get("")
async def list_kept_runs(id: Place, runs: Injected[KeptRuns], caller: Caller) -> KeptRunList:
    rows, deleted = await runs.listing(caller.id, id)
    listed = [ListedKeptRun.model_validate(row._asdict() | {"id": row.run}) for row in rows]
    return KeptRunList(runs=listed, deleted=list(deleted))


@router.get("/{run}", **other_answer(BYTES))
async def get_kept_run(id: Place, run: RunId, runs: Injected[KeptRuns], caller: Caller) -> Response:
    """Its content."""
    return Response(await runs.content(caller.id, id, run), media_type=BYTES)


@router.put("/{run}", status_code=204, openapi_extra=json_body(bodies.RunSave))
async def save_kept_run(
    id: Place,
    run: RunId,
    request: Request,
    runs: Injected[KeptRuns],
    uploads: Injected[Uploads],
    caller: Caller,
) -> None:
    """The project need not have been saved. Nothing changes unless `sequence` has risen."""
    runs.rate.spend(caller.id)
    async with uploads.slot(caller):
        body = await read_body(request, bodies.MAX_RUN_BODY_BYTES, bodies.RUN_TOO_LARGE)
        await runs.save(caller.id, id, run, *await asyncio.to_thread(bodies.check_run, body))


@router.patch("/{run}", status_code=204, openapi_extra=json_body(bodies.RunEdit))
async def edit_kept_run(
    id: Place, run: RunId, request: Request, runs: Injected[KeptRuns], caller: Caller
) -> None:
    """Name it, tick it, or move it to another project."""
    await runs.edit(caller.id, id, run, await read_model(request, bodies.RunEdit))


@router.delete("/{run}", status_code=204)
async def delete_kept_run(id: Place, run: RunId, runs: Injected[KeptRuns], caller: Caller) -> None:
    await runs.remove(caller.id, id, run)
