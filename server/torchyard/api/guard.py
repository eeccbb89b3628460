"""The one place where Host, Origin and the token are checked, for HTTP and WebSockets alike.

A path needs the token unless it is listed here, so a new route is closed until someone opens it.
"""

import enum
import re
import secrets
import socket

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from torchyard.api.people import OWNER, SCOPE_KEY, Person
from torchyard.api.problems import Problem
from torchyard.settings import Settings, is_address, is_loopback


class _Access(enum.Enum):
    TOKEN = enum.auto()
    PUBLIC = enum.auto()
    SANDBOX = enum.auto()
    """Also open to the sandbox, whose origin is `null`. A run's routes go on to check its ticket."""


_SANDBOX_PATHS = re.compile(r"/runtime/.+|/api/v1/runs/[0-9a-f]{32}/(socket|exchange|datasets/[^/]+)")
_PUBLIC_PATHS = re.compile(
    r"/|/favicon\.ico|/assets/.+|/(examples|sandbox|s|embed)/[^/]+"
    r"|/api/v1/(health|examples(/[^/]+)?|openapi\.json|docs(/[^/]+)?|shares/[^/]+(/recording|/preview)?)"
)
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")

_COMMON_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
_SANDBOX_HEADERS = [*_COMMON_HEADERS, (b"access-control-allow-origin", b"null")]
_DEFAULT_HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.encode()
        self._names = {"localhost", settings.host.lower(), *settings.allowed_hosts}
        if not is_loopback(settings.host):
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        access = _access(scope["path"])
        if scope["type"] == "http":
            send = _with_headers(send, _SANDBOX_HEADERS if access is _Access.SANDBOX else _COMMON_HEADERS)
        headers = Headers(scope=scope)
        scope[SCOPE_KEY] = person = self._identify(headers)
        try:
            self._check(headers, access, person)
        except Problem as problem:
            await problem.response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check(self, headers: Headers, access: _Access, person: Person | None) -> None:
        host = headers.get("host", "").lower()
        if not self._knows(host):
            raise Problem(
                403,
                "unknown-host",
                f"This server does not answer to the name {host[:100]!r}. "
                "Its owner can list further names in TORCHYARD_ALLOWED_HOSTS.",
            )

        origin = headers.get("origin")
        from_sandbox = origin == "null" and access is _Access.SANDBOX
        if not (origin in (None, f"http://{host}", f"https://{host}") or from_sandbox):
            raise Problem(403, "foreign-origin", "Pages from other origins may not call this server.")

        if access is _Access.TOKEN and person is None:
            raise Problem(
                401,
                "bad-token",
                "The token is missing or wrong. Open the link that `torchyard serve` printed, "
                "or send its token as `Authorization: Bearer TOKEN`.",
            )

    def _identify(self, headers: Headers) -> Person | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        known = scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode(), self._token)
        return OWNER if known else None

    def _knows(self, host: str) -> bool:
        # DNS rebinding needs a name that the attacker controls, so a bare address is always safe.
        match = _HOST.fullmatch(host)
        if match is None:
            return False
        name = match["name"] or match["address"]
        return name in self._names or is_address(name)


def _access(path: str) -> _Access:
    if _SANDBOX_PATHS.fullmatch(path):
        return _Access.SANDBOX
    return _Access.PUBLIC if _PUBLIC_PATHS.fullmatch(path) else _Access.TOKEN


def _with_headers(send: Send, extra: list[tuple[bytes, bytes]]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*(_DEFAULT_HEADERS | dict(message["headers"])).items(), *extra]
        await send(message)

    return send_with_headers
