"""The owner's join links and their members. A lesson is managed through its link."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from torchyard.api.services import Injected, Services
from torchyard.classroom import revocation
from torchyard.classroom.bodies import LinkChange, MemberChange, NewLink, Summary
from torchyard.classroom.links import Link, Member
from torchyard.http.bodies import read_model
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


def summarise(link: Link, request: Request, services: Services) -> LinkSummary:
    sites = sites_for_others(request, services.settings)
    urls = [f"{site}/#join={link.secret}" for site in sites or [site_of(request)] if link.secret]
    return LinkSummary.model_validate({**vars(link), "urls": urls, "local_only": not sites})


async def find_link(services: Services, link_id: str) -> Link:
    link = await services.links.get(link_id)
    if link is None:
        raise Problem(404, "no-such-link", "There is no such link or lesson. It may have been deleted.")
    return link


async def find_member(services: Services, link_id: str, person: str) -> Member:
    for member in await services.links.members((await find_link(services, link_id)).id):
        if member.person == person:
            return member
    raise Problem(404, "no-such-member", "Nobody with that id has joined through this link.")


@router.post("/links", status_code=201, openapi_extra=json_body(NewLink))
async def make_link(request: Request, services: Injected) -> LinkSummary:
    """A link whose members may run, share and post jobs."""
    body = await read_model(request, NewLink)
    link = await services.links.add(body.title, body.capacity)
    services.events.note("link_made", link=link.id)
    return summarise(link, request, services)


@router.get("/links")
async def list_links(request: Request, services: Injected) -> list[LinkSummary]:
    """Lessons too. Newest first."""
    return [summarise(link, request, services) for link in await services.links.all()]


@router.get("/links/{link_id}")
async def get_link(link_id: str, request: Request, services: Injected) -> WholeLink:
    """With its members, and what they have handed in."""
    link = await find_link(services, link_id)
    handed_in: dict[str, list[dict[str, Any]]] = {}
    for each in await services.lessons.hand_ins(link.id):
        handed_in.setdefault(each.person, []).append({**vars(each), **each.summary})
    members = [
        MemberSummary.model_validate({**vars(member), "hand_ins": handed_in.get(member.person, [])})
        for member in await services.links.members(link.id)
    ]
    return WholeLink(**dict(summarise(link, request, services)), members=members)


@router.patch("/links/{link_id}", openapi_extra=json_body(LinkChange))
async def change_link(link_id: str, request: Request, services: Injected) -> LinkSummary:
    """Change the fields that are given."""
    link = await find_link(services, link_id)
    values = (await read_model(request, LinkChange)).model_dump(exclude_none=True)
    if not link.is_lesson:
        values.pop("instructions", None)
    await _change(services, link, values)
    return summarise(await find_link(services, link_id), request, services)


@router.delete("/links/{link_id}", status_code=204)
async def revoke_link(
    link_id: str,
    services: Injected,
    forget: Annotated[bool, Query(description="Also delete it, with all that was handed in.")] = False,
) -> None:
    """Its members lose their access, and their runs and jobs end, unless another link admits them."""
    link = await find_link(services, link_id)
    await _change(services, link, {"revoked": True})
    if forget:
        await services.links.remove(link.id)
        services.events.note("link_deleted", link=link.id)


@router.post("/links/{link_id}/secret")
async def renew_link(link_id: str, request: Request, services: Injected) -> LinkSummary:
    """Give the link a new address. The old one stops working, and those who have joined stay."""
    await services.links.renew_secret((await find_link(services, link_id)).id)
    services.events.note("link_renewed", link=link_id)
    return summarise(await find_link(services, link_id), request, services)


@router.patch("/links/{link_id}/members/{person}", status_code=204, openapi_extra=json_body(MemberChange))
async def change_member(link_id: str, person: str, request: Request, services: Injected) -> None:
    """Remove one member, or let them back in. What they have handed in stays."""
    member = await find_member(services, link_id, person)
    removed = (await read_model(request, MemberChange)).removed
    await services.links.set_removed(member, removed)
    services.events.note("member_removed" if removed else "member_restored", person=person, link=link_id)
    await revocation.end_revoked(services.links, services.runs, services.jobs)


@router.post("/links/{link_id}/members/{person}/token")
async def renew_member(link_id: str, person: str, request: Request, services: Injected) -> PersonalLink:
    """A link that signs this member in on another browser. Their old token stops working."""
    token = await services.links.renew_token((await find_member(services, link_id, person)).person)
    services.events.note("token_renewed", person=person)
    sites = sites_for_others(request, services.settings) or [site_of(request)]
    return PersonalLink(urls=[f"{site}/#lesson={link_id}&token={token}" for site in sites])


async def _change(services: Services, link: Link, values: dict[str, Any]) -> None:
    if values:
        await services.links.change(link.id, **values)
    if values.get("revoked", link.revoked) != link.revoked:
        services.events.note("link_restored" if link.revoked else "link_revoked", link=link.id)
    await revocation.end_revoked(services.links, services.runs, services.jobs)
