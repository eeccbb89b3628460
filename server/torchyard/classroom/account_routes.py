"""Asking who one is, signing in and out, and passwords."""

from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from torchyard.accounts.auth import Caller, bearer_token, visitor
from torchyard.accounts.events import Events
from torchyard.accounts.people import Person, Role
from torchyard.classroom import names
from torchyard.classroom.accounts import Accounts
from torchyard.classroom.join_routes import Name, Password, Secret
from torchyard.classroom.link_routes import PersonalLink, personal_link
from torchyard.classroom.links import ID, Links, Loss
from torchyard.classroom.revocation import Revocation
from torchyard.classroom.store import Lessons
from torchyard.http.bodies import Strict, read_model
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body
from torchyard.http.problems import Problem

router = APIRouter(tags=["people"])

_OTHER_NAME = "Used only if you have no password yet, and someone else has your name."


class Credentials(Strict):
    name: Name
    password: Password


class PasswordChange(Strict):
    password: Password
    present: Password = Field("", description="The password that you have, if any.")
    name: Name | None = Field(None, description=_OTHER_NAME)


class Reset(Secret):
    password: Password
    name: Name | None = Field(None, description=_OTHER_NAME)


class SignedIn(BaseModel):
    id: str
    name: str
    token: str = Field(description="Given only this once.")


class PersonSummary(BaseModel):
    id: str
    name: str
    has_password: bool
    admitted: bool = Field(description="Some link admits them.")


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


class LostLink(BaseModel):
    id: str
    title: str
    why: Loss


class Me(BaseModel):
    id: str
    role: Role
    name: str | None
    has_password: bool
    admitted: bool = Field(description="False for a member whom no link admits any more.")
    lessons: list[MyLesson] = Field(description="The last joined comes first.")
    lost: list[LostLink] = Field(description="Lessons and links that admit them no more, in the same order.")


@router.get("/me")
async def get_me(
    links: Injected[Links], lessons: Injected[Lessons], accounts: Injected[Accounts], caller: Caller
) -> Me:
    """Who the token belongs to, if they may run. A public server answers without one too."""
    return await get_account(links, lessons, accounts, caller)


@router.get("/account")
async def get_account(
    links: Injected[Links], lessons: Injected[Lessons], accounts: Injected[Accounts], caller: Caller
) -> Me:
    """Who the token belongs to, even if no link admits them any more."""
    me = Me(id=caller.id, role=caller.role, name=None, has_password=False, admitted=True, lessons=[], lost=[])
    if caller.role != "member":
        return me
    account, latest = await accounts.get(caller.id), await lessons.receipts(caller.id)
    me.name, me.has_password, me.admitted = account.name, bool(account.password_hash), account.admitted
    for each in await links.memberships(caller.id):
        if each.lost:
            me.lost.append(LostLink(id=each.link, title=each.title, why=each.lost))
        elif each.instructions is not None:
            fields = {**vars(each), "id": each.link, "hand_in": latest.get(each.link)}
            me.lessons.append(MyLesson.model_validate(fields))
    return me


@router.post("/sign-in", openapi_extra=json_body(Credentials))
async def sign_in(request: Request, accounts: Injected[Accounts], events: Injected[Events]) -> SignedIn:
    """A new token for someone who has joined before."""
    body = await read_model(request, Credentials)
    account, token = await accounts.sign_in(
        names.checked(body.name), body.password, visitor(request.scope).id
    )
    events.note("signed_in", person=account.id)
    return SignedIn(id=account.id, name=account.name, token=token)


@router.post("/sign-out", status_code=204)
async def sign_out(
    request: Request,
    accounts: Injected[Accounts],
    revocation: Injected[Revocation],
    events: Injected[Events],
    caller: Caller,
) -> None:
    """Ends the token that is sent, and the runs that it started. Jobs go on."""
    _check_is_member(caller)
    await accounts.sign_out(bearer_token(request.headers))
    events.note("signed_out", person=caller.id)
    await revocation.end_runs()


@router.put("/password", status_code=204, openapi_extra=json_body(PasswordChange))
async def set_password(
    request: Request,
    accounts: Injected[Accounts],
    revocation: Injected[Revocation],
    events: Injected[Events],
    caller: Caller,
) -> None:
    """Choose a password, or change it. Your other tokens end."""
    _check_is_member(caller)
    body, token = await read_model(request, PasswordChange), bearer_token(request.headers)
    await accounts.change_password(caller.id, token, **dict(body), address=visitor(request.scope).id)
    events.note("password_set", person=caller.id)
    await revocation.end_runs()


@router.post("/reset/person", openapi_extra=json_body(Secret))
async def read_reset(request: Request, accounts: Injected[Accounts]) -> PersonSummary:
    """Whose password a reset link sets. It changes nothing."""
    account = await accounts.to_reset((await read_model(request, Secret)).secret)
    return PersonSummary.model_validate({**vars(account), "has_password": bool(account.password_hash)})


@router.post("/reset", openapi_extra=json_body(Reset))
async def reset_password(
    request: Request, accounts: Injected[Accounts], revocation: Injected[Revocation], events: Injected[Events]
) -> SignedIn:
    """Use a reset link, which works once. All the person's earlier tokens end."""
    body = await read_model(request, Reset)
    account, token = await accounts.reset(body.secret, body.password, body.name)
    events.note("password_reset", person=account.id)
    await revocation.end_runs()
    return SignedIn(id=account.id, name=account.name, token=token)


@router.get("/people", tags=["owner"])
async def list_people(accounts: Injected[Accounts]) -> list[PersonSummary]:
    """Everyone who has ever joined."""
    return [
        PersonSummary.model_validate({**vars(each), "has_password": bool(each.password_hash)})
        for each in await accounts.all()
    ]


@router.post("/people/{person}/reset", tags=["owner"])
async def offer_reset(
    person: str, request: Request, accounts: Injected[Accounts], events: Injected[Events]
) -> PersonalLink:
    """A link with which this person chooses a new password. Until it is used, their old one works."""
    account = await accounts.get(person if ID.fullmatch(person) else "")
    secret = await accounts.offer_reset(account.id)
    events.note("reset_offered", person=account.id)
    return personal_link(request, f"reset={secret}")


def _check_is_member(caller: Person) -> None:
    if caller.administers:
        detail = (
            "The owner has no password, and the owner's token ends only when the server is given another."
        )
        raise Problem(409, "already-owner", detail)
