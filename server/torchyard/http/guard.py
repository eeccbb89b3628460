"""The one place where Host, Origin and tokens are checked, for HTTP and WebSockets alike.

A path is the owner's alone unless it is listed here, so a new route is closed until someone opens it.
"""

import enum
import logging
import re
import secrets
import socket

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from torchyard.accounts.people import OWNER, SCOPE_KEY, Person, bearer_token, visitor
from torchyard.api.services import Services
from torchyard.db import StoreError
from torchyard.http import problems, sites
from torchyard.http.problems import Problem
from torchyard.settings import Settings, is_address, is_loopback

logger = logging.getLogger(__name__)


class _Access(enum.Enum):
    OWNER = enum.auto()
    MEMBER = enum.auto()
    """The route goes on to check whose thing is asked for."""
    RUNNER = enum.auto()
    """Members, and on a public server anyone."""
    OPEN = enum.auto()
    SANDBOX = enum.auto()
    """Also open to the sandbox, whose origin is `null`. A run's routes go on to check its ticket."""


_PATHS = {
    _Access.SANDBOX: re.compile(
        r"/runtime/.+|/api/v1/runs/[0-9a-f]{32}/(socket|exchange|datasets/[^/]+|experiments/.+)"
    ),
    _Access.OPEN: re.compile(
        r"/|/class|/favicon\.ico|/assets/.+|/(examples|sandbox|s|embed|experiments)/[^/]+"
        r"|/api/v1/(health|examples(/[^/]+)?|openapi\.json|docs(/[^/]+)?|shares/[^/]+(/recording|/preview)?"
        r"|invitation|join)"
    ),
    _Access.RUNNER: re.compile(r"/api/v1/(me|experiments(/.+)?|runs(/[^/]+(/rest|/permit)?)?)"),
    _Access.MEMBER: re.compile(r"/api/v1/(submit|jobs(/.+)?|shares|lessons/[^/]+/(exercise|hand-in))"),
}
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")

_COMMON_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
_SANDBOX_HEADERS = [*_COMMON_HEADERS, (b"access-control-allow-origin", b"null")]
_DEFAULT_HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'",
}

_BAD_TOKEN = (
    "The token is missing or wrong. Open your join link or the link that `torchyard serve` printed, "
    "or send a token as `Authorization: Bearer TOKEN`."
)
_REVOKED = "The server's owner has revoked your access. Your code is still in this browser."


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, services: Services) -> None:
        self._app = app
        self._settings = settings
        self._services = services
        self._token = settings.token.encode()
        self._names = {"localhost", settings.host.lower(), *settings.allowed_hosts}
        if settings.site is not None:
            self._names.add(settings.site.name)
        if not is_loopback(settings.host):
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}
        self._has_warned = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        access = _access(sites.settle(scope, host, self._settings.site))
        if scope["type"] == "http":
            send = _with_headers(send, _SANDBOX_HEADERS if access is _Access.SANDBOX else _COMMON_HEADERS)
        scope[SCOPE_KEY] = None
        try:
            try:
                self._check_source(scope, host, headers.get("origin"), access)
                if access is not _Access.SANDBOX:
                    await self._admit(scope, headers, access)
            except Problem as problem:
                scope[problems.SCOPE_KEY] = problem
                await problem.response()(scope, receive, send)
            else:
                await self._app(scope, receive, send)
        finally:
            if refusal := scope.get(problems.SCOPE_KEY):
                route = getattr(scope.get("route"), "name", "none")
                self._services.events.refused(refusal, route, scope[SCOPE_KEY])

    def _check_source(self, scope: Scope, host: str, origin: str | None, access: _Access) -> None:
        if not self._knows(host):
            raise Problem(
                403,
                "unknown-host",
                f"This server does not answer to the name {host[:100]!r}. "
                "Its owner can give its address with --url, or list further names in TORCHYARD_ALLOWED_HOSTS.",
            )
        from_sandbox = origin == "null" and access is _Access.SANDBOX
        if not (
            from_sandbox or origin in (None, f"http://{host}", f"https://{host}", scope[sites.SCOPE_KEY])
        ):
            raise Problem(403, "foreign-origin", "Pages from other origins may not call this server.")

    async def _admit(self, scope: Scope, headers: Headers, access: _Access) -> None:
        person, revoked = await self._identify(bearer_token(headers))
        if person is None and access is _Access.RUNNER and self._settings.public:
            person = visitor(scope)
            self._warn_of_hidden_addresses(scope, headers)
        scope[SCOPE_KEY] = person
        if access is _Access.OPEN:
            return
        if person is None:
            raise Problem(401, "revoked", _REVOKED) if revoked else Problem(401, "bad-token", _BAD_TOKEN)
        if access is _Access.OWNER and not person.administers:
            raise Problem(403, "owner-only", "Only the server's owner may do that.")

    async def _identify(self, token: str) -> tuple[Person | None, bool]:
        """Also says whether the token is one that was revoked."""
        if secrets.compare_digest(token.encode(), self._token):
            return OWNER, False
        try:
            person, admitted = await self._services.links.identify(token) or (None, True)
        except StoreError as error:
            raise Problem(503, "store-unavailable", str(error)) from None
        return Person(person) if person and admitted else None, not admitted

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

    def _knows(self, host: str) -> bool:
        # DNS rebinding needs a name that the attacker controls, so a bare address is always safe.
        match = _HOST.fullmatch(host)
        if match is None:
            return False
        name = match["name"] or match["address"]
        return name in self._names or is_address(name)


def _access(path: str) -> _Access:
    return next((access for access, paths in _PATHS.items() if paths.fullmatch(path)), _Access.OWNER)


def _with_headers(send: Send, extra: list[tuple[bytes, bytes]]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*(_DEFAULT_HEADERS | dict(message["headers"])).items(), *extra]
        await send(message)

    return send_with_headers
