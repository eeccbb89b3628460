"""The one place where a request is let in, for HTTP and WebSockets alike: by its Host, its Origin and its token.

A path is the owner's alone unless its feature opens it, so a new route is closed until someone does.
"""

import re
import socket
from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from torchyard.http import sites
from torchyard.http.features import Access
from torchyard.http.handlers import PROBLEM_KEY, refuse
from torchyard.http.problems import Problem
from torchyard.settings import Settings, is_address, is_loopback
from torchyard.variables import NetworkSettings

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")

_COMMON_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
_SANDBOX_HEADERS = [*_COMMON_HEADERS, (b"access-control-allow-origin", b"null")]
_DEFAULT_HEADERS = {
    b"cache-control": b"no-store",
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'",
}


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        access_to: Callable[[str], Access],
        admit: Callable[[Scope, Headers, Access], Awaitable[None]],
        on_refusal: Callable[[Scope, Problem], None],
    ) -> None:
        """`admit` checks the token, and raises a `Problem` unless it gives that access."""
        self._app, self._site = app, settings.site
        self._access_to, self._admit, self._on_refusal = access_to, admit, on_refusal
        self._names = {"localhost", settings.host.lower(), *NetworkSettings().allowed_hosts}
        if settings.site is not None:
            self._names.add(settings.site.name)
        if not is_loopback(settings.host):
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        access = self._access_to(sites.settle(scope, host, self._site))
        if scope["type"] == "http":
            send = _with_headers(send, _SANDBOX_HEADERS if access is Access.SANDBOX else _COMMON_HEADERS)
        try:
            try:
                self._check_source(scope, host, headers.get("origin"), access)
                if access is not Access.SANDBOX:
                    await self._admit(scope, headers, access)
            except Problem as problem:
                await refuse(scope, problem)(scope, receive, send)
            else:
                await self._app(scope, receive, send)
        finally:
            if refusal := scope.get(PROBLEM_KEY):
                self._on_refusal(scope, refusal)

    def _check_source(self, scope: Scope, host: str, origin: str | None, access: Access) -> None:
        if not self._knows(host):
            raise Problem(
                403,
                "unknown-host",
                f"This server does not answer to the name {host[:100]!r}. "
                "Its owner can give its address with --url, or list further names in TORCHYARD_ALLOWED_HOSTS.",
            )
        from_sandbox = origin == "null" and access is Access.SANDBOX
        if not (
            from_sandbox or origin in (None, f"http://{host}", f"https://{host}", scope[sites.SCOPE_KEY])
        ):
            raise Problem(403, "foreign-origin", "Pages from other origins may not call this server.")

    def _knows(self, host: str) -> bool:
        # DNS rebinding needs a name that the attacker controls, so a bare address is always safe.
        match = _HOST.fullmatch(host)
        if match is None:
            return False
        name = match["name"] or match["address"]
        return name in self._names or is_address(name)


def _with_headers(send: Send, extra: list[tuple[bytes, bytes]]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*(_DEFAULT_HEADERS | dict(message["headers"])).items(), *extra]
        await send(message)

    return send_with_headers
