"""Who is asking. The guard finds that out, and what is stored belongs to the person who stored it."""

import hmac
import ipaddress
import secrets
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import Scope

from torchyard.runs.policy import Profile

SCOPE_KEY = "torchyard.person"

Role = Literal["owner", "member", "visitor"]
"""A member has come through a join link. A visitor is anyone else, on a public server."""

_VISITOR = "visitor-"
_IPV6_SUBSCRIBER_BITS = 64
_ADDRESS_KEY = secrets.token_bytes(16)


@dataclass(frozen=True)
class Person:
    id: str

    @property
    def role(self) -> Role:
        if self.id == "owner":
            return "owner"
        return "visitor" if self.id.startswith(_VISITOR) else "member"

    @property
    def profile(self) -> Profile:
        profiles: dict[Role, Profile] = {"owner": "owner", "member": "ordinary", "visitor": "public"}
        return profiles[self.role]

    @property
    def administers(self) -> bool:
        return self.role == "owner"

    def may_manage(self, maker: str) -> bool:
        return self.administers or self.id == maker


OWNER = Person("owner")


def visitor(scope: Scope) -> Person:
    """All who share a network address are one visitor, since anything else can be had anew for nothing.

    The id does not give the address away, and holds until the server stops.
    """
    source = scope["client"][0] if scope.get("client") else ""
    try:
        address = ipaddress.ip_address(source)
    except ValueError:
        source = ""
    else:
        if isinstance(address, ipaddress.IPv6Address):
            source = str(address.ipv4_mapped or int(address) >> (128 - _IPV6_SUBSCRIBER_BITS))
    return Person(_VISITOR + hmac.digest(_ADDRESS_KEY, source.encode(), "sha256").hex()[:12])


def bearer_token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _person(connection: HTTPConnection) -> Person | None:
    person: Person | None = connection.scope[SCOPE_KEY]
    return person


Caller = Annotated[Person, Depends(_person)]
"""For a route that the guard opens only to people it knows."""

CallerIfAny = Annotated[Person | None, Depends(_person)]
