"""Coming in through a join link."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from torchyard.accounts import passwords
from torchyard.accounts.auth import CallerIfAny, bearer_token, visitor
from torchyard.accounts.events import Events
from torchyard.classroom import names
from torchyard.classroom.accounts import Accounts
from torchyard.classroom.joining import Joining
from torchyard.classroom.links import Link, Links
from torchyard.http.bodies import Strict, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.http.problems import Problem

router = APIRouter(tags=["people"])

Name = Annotated[str, Field(max_length=10 * names.MAX_LENGTH)]
Password = Annotated[str, Field(max_length=passwords.MAX_LENGTH)]


class Secret(Strict):
    secret: str = Field(max_length=100, description="What follows #join= or #reset= in the link.")


class Enquiry(Secret):
    name: Name | None = Field(None, description="To learn whether it has a password.")


class NewMember(Secret):
    name: Name
    password: Password | None = Field(
        None, description=f"A new one has at least {passwords.MIN_LENGTH} characters. A guest has none."
    )
    anew: bool = Field(False, description="Ignore the token that is sent.")


class Invitation(BaseModel):
    id: str
    title: str
    is_lesson: bool
    known_as: str | None = Field(description="The caller's name there, if they have joined already.")
    is_yours: bool = Field(description="The caller is the owner.")
    has_password: bool = Field(description="The name that was given belongs to an account.")


class Joined(BaseModel):
    id: str
    name: str
    token: str | None = Field(
        description="Given only this once. Null for someone who sent a token of theirs, and no password."
    )


async def _opened(request: Request, links: Links, secret: str) -> Link:
    """Only wrong secrets count against an address, so that nobody there can keep the others out."""
    try:
        return await links.opened_by(secret)
    except Problem:
        links.rate.spend(visitor(request.scope).id)
        raise


@router.post("/invitation", openapi_extra=json_body(Enquiry))
async def read_invitation(
    request: Request, links: Injected[Links], accounts: Injected[Accounts], caller: CallerIfAny
) -> Invitation:
    """What a join link is for. It changes nothing, and is a POST to keep the secret out of the address."""
    body = await read_model(request, Enquiry)
    link = await _opened(request, links, body.secret)
    memberships = await links.memberships(caller.id) if caller else []
    return Invitation(
        id=link.id,
        title=link.title,
        is_lesson=link.is_lesson,
        known_as=next((each.name for each in memberships if each.link == link.id and not each.lost), None),
        is_yours=caller is not None and caller.administers,
        has_password=body.name is not None and await accounts.named(names.checked(body.name)) is not None,
    )


@router.post("/join", openapi_extra=json_body(NewMember))
async def join(
    request: Request,
    links: Injected[Links],
    joining: Injected[Joining],
    events: Injected[Events],
    caller: CallerIfAny,
) -> Joined:
    """Become a member. The same name and password is always the same person.

    Without a password, send the token that an earlier link gave you to stay the same person.
    """
    body = await read_model(request, NewMember)
    if caller is not None and caller.administers and body.password is None and not body.anew:
        raise Problem(409, "already-owner", "You are the server's owner, and need not join.")
    name, held = names.checked(body.name), "" if body.anew else bearer_token(request.headers)
    await _opened(request, links, body.secret)
    if body.password is None:
        member, token = await joining.without_password(body.secret, name, held)
    else:
        address = visitor(request.scope).id
        member, token = await joining.with_password(body.secret, name, body.password, held, address)
    events.note("joined", person=member.person, link=member.link)
    return Joined(id=member.person, name=member.name, token=token)
