"""Coming in through a join link, and asking who one is."""

import unicodedata
from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller, CallerIfAny, bearer_token, visitor
from torchyard.accounts.events import Events
from torchyard.accounts.people import Role
from torchyard.classroom.links import Links
from torchyard.classroom.store import Lessons
from torchyard.http.bodies import Strict, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.http.problems import Problem, invalid

router = APIRouter(tags=["people"])

MAX_NAME_LENGTH = 60

_JOINERS = "\u200c\u200d"  # invisible, but some scripts are spelt with them


class Secret(Strict):
    secret: str = Field(max_length=100, description="What follows #join= in the link.")


class Joining(Secret):
    name: str = Field(max_length=10 * MAX_NAME_LENGTH)
    anew: bool = Field(False, description="Become another person, whatever token is sent.")


class Invitation(BaseModel):
    id: str
    title: str
    is_lesson: bool
    known_as: str | None = Field(description="The caller's name there, if they have joined already.")
    is_yours: bool = Field(description="The caller is the owner.")


class Joined(BaseModel):
    id: str
    name: str
    token: str | None = Field(
        description="Given only this once. Null for someone who sent a token of theirs."
    )


class Receipt(BaseModel):
    number: int
    created: datetime


class MyLesson(BaseModel):
    id: str
    title: str
    instructions: str
    name: str
    closed: bool
    hand_in: Receipt | None


class Me(BaseModel):
    id: str
    role: Role
    name: str | None
    lessons: list[MyLesson] = Field(description="The last joined comes first.")


@router.post("/invitation", openapi_extra=json_body(Secret))
async def read_invitation(request: Request, links: Injected[Links], caller: CallerIfAny) -> Invitation:
    """What a join link is for. It changes nothing, and is a POST to keep the secret out of the address."""
    links.rate.spend(visitor(request.scope).id)
    link = await links.opened_by((await read_model(request, Secret)).secret)
    memberships = await links.memberships(caller.id) if caller else []
    return Invitation(
        id=link.id,
        title=link.title,
        is_lesson=link.is_lesson,
        known_as=next((member.name for member, _ in memberships if member.link == link.id), None),
        is_yours=caller is not None and caller.administers,
    )


@router.post("/join", openapi_extra=json_body(Joining))
async def join(
    request: Request, links: Injected[Links], events: Injected[Events], caller: CallerIfAny
) -> Joined:
    """Become a member. Send the token that an earlier link gave you, to stay the same person."""
    links.rate.spend(visitor(request.scope).id)
    body = await read_model(request, Joining)
    if caller is not None and caller.administers:
        raise Problem(409, "already-owner", "You are the server's owner, and need not join.")
    held = "" if body.anew else bearer_token(request.headers)
    member, token = await links.join(body.secret, _name(body.name), held)
    events.note("joined", person=member.person, link=member.link)
    return Joined(id=member.person, name=member.name, token=token)


@router.get("/me")
async def get_me(links: Injected[Links], lessons: Injected[Lessons], caller: Caller) -> Me:
    """Who the token belongs to. A public server answers without one too."""
    memberships = (await links.memberships(caller.id))[::-1] if caller.role == "member" else []
    mine = []
    for member, link in memberships:
        if link.is_lesson:
            latest = next(iter(await lessons.hand_ins(link.id, caller.id)), None)
            fields = {**vars(link), "name": member.name, "hand_in": latest and vars(latest)}
            mine.append(MyLesson.model_validate(fields))
    name = memberships[0][0].name if memberships else None
    return Me(id=caller.id, role=caller.role, name=name, lessons=mine)


def _name(given: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", given).split())
    if not any(character.isalnum() for character in name) or len(name) > MAX_NAME_LENGTH:
        raise invalid("name", f"must have a letter or a digit, and at most {MAX_NAME_LENGTH} characters")
    if any(unicodedata.category(each) in ("Cc", "Cf", "Cs") and each not in _JOINERS for each in name):
        raise invalid("name", "may not hold invisible characters")
    if name.startswith("["):  # the owner's page writes "[owner]"
        raise invalid("name", "may not begin with [")
    return name
