"""The owner's join links and their members. A lesson is managed through its link."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from torchyard.accounts.events import Events
from torchyard.classroom.accounts import Accounts
from torchyard.classroom.bodies import LinkChange, MemberChange, NewLink, Summary
from torchyard.classroom.links import Link, Links, Member
from torchyard.classroom.revocation import Revocation
from torchyard.classroom.store import Lessons
from torchyard.http.bodies import read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.http.problems import Problem
from torchyard.http.sites import site_of, sites_for_others

router = APIRouter(tags=["owner"])


class LinkSummary(BaseModel):
    id: str
    title: str
    urls: list[str] = Field(
        description="To hand out, likeliest first. Empty if the owner's token has changed since it was made."
    )
    local_only: bool = Field(description="No other machine can reach the server.")
    instructions: str | None = Field(description="Null unless it is a lesson.")
    capacity: int
    revoked: bool
    closed: bool
    created: datetime
    joined: int
    handed_in: int


class HandInSummary(Summary):
    number: int
    created: datetime


class MemberSummary(BaseModel):
    person: str
    name: str
    joined: datetime
    removed: bool
    hand_ins: list[HandInSummary] = Field(description="Newest first.")


class WholeLink(LinkSummary):
    members: list[MemberSummary]


class PersonalLink(BaseModel):
    urls: list[str]


def summarise(link: Link, request: Request) -> LinkSummary:
    sites = sites_for_others(request)
    urls = [f"{site}/#join={link.secret}" for site in sites or [site_of(request)] if link.secret]
    return LinkSummary.model_validate({**vars(link), "urls": urls, "local_only": not sites})


def personal_link(request: Request, fragment: str) -> PersonalLink:
    return PersonalLink(
        urls=[f"{site}/#{fragment}" for site in sites_for_others(request) or [site_of(request)]]
    )


async def find_link(links: Links, link_id: str) -> Link:
    link = await links.get(link_id)
    if link is None:
        raise Problem(404, "no-such-link", "There is no such link or lesson. It may have been deleted.")
    return link


async def find_member(links: Links, link_id: str, person: str) -> Member:
    for member in await links.members((await find_link(links, link_id)).id):
        if member.person == person:
            return member
    raise Problem(404, "no-such-member", "Nobody with that id has joined through this link.")


@router.post("/links", status_code=201, openapi_extra=json_body(NewLink))
async def make_link(request: Request, links: Injected[Links], events: Injected[Events]) -> LinkSummary:
    """A link whose members may run, share and post jobs."""
    body = await read_model(request, NewLink)
    link = await links.add(body.title, body.capacity)
    events.note("link_made", link=link.id)
    return summarise(link, request)


@router.get("/links")
async def list_links(request: Request, links: Injected[Links]) -> list[LinkSummary]:
    """Lessons too. Newest first."""
    return [summarise(link, request) for link in await links.all()]


@router.get("/links/{link_id}")
async def get_link(
    link_id: str, request: Request, links: Injected[Links], lessons: Injected[Lessons]
) -> WholeLink:
    """With its members, and what they have handed in."""
    link = await find_link(links, link_id)
    handed_in: dict[str, list[dict[str, Any]]] = {}
    for each in await lessons.hand_ins(link.id):
        handed_in.setdefault(each.person, []).append({**vars(each), **each.summary})
    members = [
        MemberSummary.model_validate({**vars(member), "hand_ins": handed_in.get(member.person, [])})
        for member in await links.members(link.id)
    ]
    return WholeLink(**dict(summarise(link, request)), members=members)


@router.patch("/links/{link_id}", openapi_extra=json_body(LinkChange))
async def change_link(
    link_id: str,
    request: Request,
    links: Injected[Links],
    revocation: Injected[Revocation],
    events: Injected[Events],
) -> LinkSummary:
    """Change the fields that are given."""
    link = await find_link(links, link_id)
    values = (await read_model(request, LinkChange)).model_dump(exclude_none=True)
    if not link.is_lesson:
        values.pop("instructions", None)
    await _change(links, revocation, events, link, values)
    return summarise(await find_link(links, link_id), request)


@router.delete("/links/{link_id}", status_code=204)
async def revoke_link(
    link_id: str,
    links: Injected[Links],
    revocation: Injected[Revocation],
    events: Injected[Events],
    forget: Annotated[bool, Query(description="Also delete it, with all that was handed in.")] = False,
) -> None:
    """Runs of its exercise end. So do its members' other runs and jobs, unless another link admits them."""
    link = await find_link(links, link_id)
    await _change(links, revocation, events, link, {"revoked": True})
    if forget:
        await links.remove(link.id)
        events.note("link_deleted", link=link.id)


@router.post("/links/{link_id}/secret")
async def renew_link(
    link_id: str, request: Request, links: Injected[Links], events: Injected[Events]
) -> LinkSummary:
    """Give the link a new address. The old one stops working, and those who have joined stay."""
    await links.renew_secret((await find_link(links, link_id)).id)
    events.note("link_renewed", link=link_id)
    return summarise(await find_link(links, link_id), request)


@router.patch("/links/{link_id}/members/{person}", status_code=204, openapi_extra=json_body(MemberChange))
async def change_member(
    link_id: str,
    person: str,
    request: Request,
    links: Injected[Links],
    events: Injected[Events],
    revocation: Injected[Revocation],
) -> None:
    """Remove one member, or let them back in. What they have handed in stays."""
    member = await find_member(links, link_id, person)
    removed = (await read_model(request, MemberChange)).removed
    await links.set_removed(member, removed)
    events.note("member_removed" if removed else "member_restored", person=person, link=link_id)
    await revocation.end_runs()


@router.post("/links/{link_id}/members/{person}/token")
async def renew_member(
    link_id: str,
    person: str,
    request: Request,
    links: Injected[Links],
    accounts: Injected[Accounts],
    revocation: Injected[Revocation],
    events: Injected[Events],
) -> PersonalLink:
    """A link that holds a new token for this member, and works until they sign out. Their other tokens end."""
    token = await accounts.renew_token((await find_member(links, link_id, person)).person)
    events.note("token_renewed", person=person)
    await revocation.end_runs()
    return personal_link(request, f"lesson={link_id}&token={token}")


async def _change(
    links: Links, revocation: Revocation, events: Events, link: Link, values: dict[str, Any]
) -> None:
    if values:
        await links.change(link.id, **values)
    if values.get("revoked", link.revoked) != link.revoked:
        events.note("link_restored" if link.revoked else "link_revoked", link=link.id)
    await revocation.end_runs()
