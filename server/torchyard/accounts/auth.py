"""Finds out who is asking, from a token or else from a network address."""

import hashlib
import hmac
import ipaddress
import logging
import secrets
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import Scope

from torchyard.accounts.people import OWNER, VISITOR_PREFIX, Directory, Person
from torchyard.db import StoreError
from torchyard.http.features import Access
from torchyard.http.problems import Problem
from torchyard.settings import Settings, is_loopback

logger = logging.getLogger(__name__)

PERSON_KEY = "torchyard.person"
_IPV6_SUBSCRIBER_BITS = 64
_ADDRESS_KEY = secrets.token_bytes(16)

_BAD_TOKEN = (
    "The token is missing or wrong. Open your join link or the link that `torchyard serve` printed, "
    "or send a token as `Authorization: Bearer TOKEN`."
)


class Authenticator:
    def __init__(self, settings: Settings, directory: Directory) -> None:
        self._settings, self._directory = settings, directory
        self._has_warned = False

    async def admit(self, scope: Scope, headers: Headers, access: Access) -> None:
        person, revoked = await self._identify(bearer_token(headers))
        if revoked and access is not Access.ACCOUNT:
            person = None
        if person is None and access is Access.RUNNER and self._settings.public:
            person = visitor(scope)
            self._warn_of_hidden_addresses(scope, headers)
        scope[PERSON_KEY] = person
        if access is Access.OPEN:
            return
        if person is None:
            raise Problem(401, "revoked", revoked) if revoked else Problem(401, "bad-token", _BAD_TOKEN)
        if access is Access.OWNER and not person.administers:
            raise Problem(403, "owner-only", "Only the server's owner may do that.")

    async def _identify(self, token: str) -> tuple[Person | None, str | None]:
        """Also says why the person is no longer admitted, if so."""
        if secrets.compare_digest(token.encode(), self._settings.token.encode()):
            return Person(OWNER), None
        try:
            person, revoked = await self._directory.identify(token) or (None, None)
        except StoreError as error:
            raise Problem(503, "store-unavailable", str(error)) from None
        return Person(person) if person else None, revoked

    def _warn_of_hidden_addresses(self, scope: Scope, headers: Headers) -> None:
        forwarded = headers.get("x-forwarded-for")
        source = scope["client"][0] if scope.get("client") else ""
        ignored = source not in forwarded if forwarded else self._settings.site and is_loopback(source)
        if ignored and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "A visitor's own address is not known, so all behind that proxy share one person's limits. "
                "Have the proxy send X-Forwarded-For, and list its address in FORWARDED_ALLOW_IPS."
            )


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
    return Person(VISITOR_PREFIX + hmac.digest(_ADDRESS_KEY, source.encode(), "sha256").hex()[:12])


def bearer_token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def hash_of(secret: str) -> str:
    """How a token, or another secret too long to guess, is kept."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def _person(connection: HTTPConnection) -> Person | None:
    person: Person | None = connection.scope[PERSON_KEY]
    return person


Caller = Annotated[Person, Depends(_person)]
"""For a route that the guard opens only to people it knows."""
CallerIfAny = Annotated[Person | None, Depends(_person)]
