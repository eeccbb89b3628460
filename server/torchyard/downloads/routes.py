"""What people decide about downloads, with their token."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller
from torchyard.accounts.people import Directory, Person
from torchyard.downloads.hosts import Hosts
from torchyard.downloads.scripts import DownloadQuestion, ScriptDownloads, Scripts
from torchyard.fetching.fetcher import Fetcher
from torchyard.fetching.sites import HOST
from torchyard.http.bodies import Strict, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs

router = APIRouter(tags=["downloads"])

_HOST_CHARS = 253
Host = Annotated[str, Path(pattern=f"^{HOST}$", max_length=_HOST_CHARS)]


class AllowedHost(BaseModel):
    host: str
    allowed: datetime


class DownloadSites(BaseModel):
    fetches: bool = Field(description="Whether the server fetches new files for you.")
    standing: list[str] = Field(description="The default sites, and those in TORCHYARD_DOWNLOAD_SITES.")
    hosts: list[AllowedHost]
    cache_bytes: int
    cache_limit: int


class HostRequest(BaseModel):
    host: str
    url: str
    name: str
    asked: datetime


class DownloadAnswer(Strict):
    host: str = Field(max_length=_HOST_CHARS)
    allowed: bool


@router.get("/downloads")
async def get_downloads(caller: Caller, fetcher: Injected[Fetcher], hosts: Injected[Hosts]) -> DownloadSites:
    """The sites that scripts may download from, and how full the cache is."""
    await hosts.ready()
    return DownloadSites(
        fetches=fetcher.refusal_for(caller) is None,
        standing=list(fetcher.standing_sites),
        hosts=[
            AllowedHost(host=host, allowed=datetime.fromtimestamp(allowed, UTC))
            for host, allowed in hosts.allowed.items()
        ],
        cache_bytes=await asyncio.to_thread(fetcher.cache.used),
        cache_limit=fetcher.cache.quota,
    )


@router.get("/downloads/requests")
async def list_requests(hosts: Injected[Hosts], directory: Injected[Directory]) -> list[HostRequest]:
    """The hosts that members' scripts have asked for in vain."""
    requests = dict(hosts.requests)
    names = await directory.names({each.person for each in requests.values()}) if requests else {}
    return [
        HostRequest(
            host=host,
            url=each.url,
            name=names.get(each.person, "Someone"),
            asked=datetime.fromtimestamp(each.asked, UTC),
        )
        for host, each in requests.items()
    ]


@router.put("/downloads/hosts/{host}", status_code=204)
async def allow_host(host: Host, hosts: Injected[Hosts]) -> None:
    """Let everyone's scripts download from a host."""
    await hosts.allow(host)


@router.delete("/downloads/hosts/{host}", status_code=204)
async def remove_host(host: Host, hosts: Injected[Hosts]) -> None:
    """Take that back, or turn down a request."""
    await hosts.remove(host)


@router.get("/runs/{run_id}/download-permit")
async def get_question(
    run_id: str, caller: Caller, runs: Injected[Runs], scripts: Injected[Scripts]
) -> DownloadQuestion | None:
    """What your run's script is waiting to be allowed, if anything."""
    return _own(run_id, caller, runs, scripts).question


@router.put("/runs/{run_id}/download-permit", status_code=204, openapi_extra=json_body(DownloadAnswer))
async def answer_question(
    run_id: str, request: Request, caller: Caller, runs: Injected[Runs], scripts: Injected[Scripts]
) -> None:
    """Let your run's script have files fetched from a host, or say that it may not."""
    answer = await read_model(request, DownloadAnswer)
    _own(run_id, caller, runs, scripts).answer(answer.host, answer.allowed)


def _own(run_id: str, caller: Person, runs: Runs, scripts: Scripts) -> ScriptDownloads:
    if runs.person_of(run_id) != caller.id:
        raise no_such_run()
    return scripts.of(run_id, caller.id)
