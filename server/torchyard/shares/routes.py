"""Storing a project, and reading it back. Whoever has a share's id may read it."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller, CallerIfAny
from torchyard.accounts.uploads import Uploads
from torchyard.http.bodies import read_body
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body, other_answer
from torchyard.http.problems import Problem
from torchyard.http.sites import root_of, site_of
from torchyard.http.trees import MAX_FILES, Binary
from torchyard.shares import bodies
from torchyard.shares.bodies import NewShare
from torchyard.shares.store import ID, Part, Share, Shares

router = APIRouter(tags=["shares"])

NO_SUCH_SHARE = "There is no such share. It may have expired or been deleted, or its link may be cut short."

# What a stranger uploaded is served from the page's origin, so a browser must never take it for a document.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}


class Preview(BaseModel):
    url: str
    width: int
    height: int


class Recording(BaseModel):
    url: str
    version: int
    bytes: int
    unpacked_bytes: int


class ShareSummary(BaseModel):
    id: str
    url: str
    embed_url: str
    title: str
    description: str
    entry: str
    args: list[str]
    open: str | None
    controls: dict[str, bool | int | float | str]
    preview: Preview | None
    recording: Recording | None
    created: datetime
    expires: datetime | None
    pinned: bool


class MadeShare(ShareSummary):
    secret: str = Field(description="Deletes the share. It is given only this once.")


class WholeShare(ShareSummary):
    files: dict[str, str | Binary] = Field({}, description="Left out under ?files=false.")


class ShareLimits(BaseModel):
    files: int
    file_bytes: int
    recording_bytes: int
    unpacked_recording_bytes: int
    preview_bytes: int
    preview_side: int
    days: float | None = Field(description="How long an unpinned share is kept. Null means for good.")


def summarise(share: Share, site: str) -> ShareSummary:
    fields: dict[str, Any] = dict(share.details)
    for part in ("preview", "recording"):
        if fields[part] is not None:
            fields[part] = {**fields[part], "url": f"{site}/api/v1/shares/{share.id}/{part}"}
    fields |= {"url": f"{site}/s/{share.id}", "embed_url": f"{site}/embed/{share.id}"}
    fields |= {"created": share.created, "expires": share.expires, "pinned": share.pinned}
    return ShareSummary(id=share.id, title=share.title, **fields)


@router.post("/shares", status_code=201, openapi_extra=json_body(NewShare))
async def make_share(
    request: Request, response: Response, shares: Injected[Shares], uploads: Injected[Uploads], caller: Caller
) -> MadeShare:
    """Store a project for good: what its link shows never changes."""
    shares.rate.spend(caller.id)
    async with uploads.slot(caller):
        body = await read_body(request, bodies.max_body_bytes(shares.limits))
        new = await asyncio.to_thread(bodies.check_share, body, shares.limits)
        if new.pinned and not caller.administers:
            raise Problem(403, "owner-only", "Only the server's owner may pin a share.", field="pinned")
        share, secret = await shares.add(caller.id, new.title, new.details, new.parts, pinned=new.pinned)
    response.headers["Location"] = f"{root_of(request)}/api/v1/shares/{share.id}"
    return MadeShare(**dict(summarise(share, site_of(request))), secret=secret)


@router.get("/shares")
async def list_shares(
    request: Request,
    shares: Injected[Shares],
    caller: Caller,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Annotated[str | None, Query(pattern=f"^{ID.pattern}$", description="The last id seen.")] = None,
) -> list[ShareSummary]:
    """Your shares, newest first."""
    return [summarise(each, site_of(request)) for each in await shares.newest(caller.id, limit, before)]


@router.get("/shares/limits")
async def get_share_limits(shares: Injected[Shares]) -> ShareLimits:
    """What a share may hold on this server."""
    limits = shares.limits
    return ShareLimits(
        files=MAX_FILES,
        file_bytes=limits.share_bytes,
        recording_bytes=limits.recording_bytes,
        unpacked_recording_bytes=limits.unpacked_recording_bytes,
        preview_bytes=bodies.MAX_PREVIEW_BYTES,
        preview_side=bodies.MAX_PREVIEW_SIDE,
        days=limits.share_seconds and limits.share_seconds / 86_400,
    )


@router.get("/shares/{share_id}", response_model=WholeShare)
async def get_share(
    share_id: str, request: Request, shares: Injected[Shares], files: bool = True
) -> Response:
    share = await _find(shares, share_id)
    summary = summarise(share, site_of(request)).model_dump_json().encode()
    if not files:
        return Response(summary, media_type="application/json")
    opening = summary.removesuffix(b"}") + b',"files":'

    async def pieces() -> AsyncIterator[bytes]:
        yield opening
        async for piece in shares.stream(share, "files"):
            yield piece
        yield b"}"

    headers = {"Content-Length": str(len(opening) + share.sizes["files"] + 1)}
    return StreamingResponse(pieces(), headers=headers, media_type="application/json")


@router.get("/shares/{share_id}/recording", **other_answer("application/gzip"))
async def get_recording(share_id: str, request: Request, shares: Injected[Shares]) -> Response:
    """The gzip file as it was given. The reader unpacks it."""
    response = await _send(request, shares, share_id, "recording", "application/gzip")
    response.headers["Content-Disposition"] = 'attachment; filename="recording.gz"'
    return response


@router.get("/shares/{share_id}/preview", **other_answer("image/png"))
async def get_preview(share_id: str, request: Request, shares: Injected[Shares]) -> Response:
    return await _send(request, shares, share_id, "preview", "image/png")


@router.delete("/shares/{share_id}", status_code=204)
async def delete_share(
    share_id: str, shares: Injected[Shares], caller: CallerIfAny, share_secret: Annotated[str, Header()] = ""
) -> None:
    """Takes the share's secret, or else the token."""
    share = await _find(shares, share_id)
    if not (share.has_secret(share_secret) or (caller is not None and caller.may_manage(share.person))):
        detail = (
            "To delete a share, send the secret that came with it as `Share-Secret`, or the server's token."
        )
        raise Problem(403, "not-yours", detail)
    await shares.remove(share)


@router.put("/shares/{share_id}/pin")
async def pin_share(share_id: str, request: Request, shares: Injected[Shares]) -> ShareSummary:
    """Keep a share until it is deleted, whatever term the server's owner sets."""
    return await _set_pinned(request, shares, share_id, True)


@router.delete("/shares/{share_id}/pin")
async def unpin_share(share_id: str, request: Request, shares: Injected[Shares]) -> ShareSummary:
    """Let a share expire after a whole term from now, if the server's owner has set one."""
    return await _set_pinned(request, shares, share_id, False)


async def _set_pinned(request: Request, shares: Shares, share_id: str, pinned: bool) -> ShareSummary:
    share = await _find(shares, share_id)
    await shares.set_pinned(share, pinned)
    return summarise(await _find(shares, share_id), site_of(request))


async def _find(shares: Shares, share_id: str) -> Share:
    share = await shares.get(share_id)
    if share is None:
        raise Problem(404, "no-such-share", NO_SUCH_SHARE)
    return share


async def _send(request: Request, shares: Shares, share_id: str, part: Part, media_type: str) -> Response:
    share = await _find(shares, share_id)
    if part not in share.sizes:
        raise Problem(404, f"no-{part}", f"This share has no {part}.")
    # A cache may keep it, but asks each time, so that a deleted share is gone at once.
    headers = {**_INERT, "ETag": f'"{share.id}"', "Cache-Control": "no-cache"}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    headers["Content-Length"] = str(share.sizes[part])
    return StreamingResponse(shares.stream(share, part), headers=headers, media_type=media_type)
