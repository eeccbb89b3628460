"""The addresses at which the server is reached: its own, and a proxy's, which may have a path."""

import contextlib
import fcntl
import ipaddress
import socket
import sys

from starlette.requests import Request
from starlette.types import Scope

from torchyard.http.features import service
from torchyard.settings import ANY_ADDRESS, Settings, Site, bracketed, is_loopback

SCOPE_KEY = "torchyard.origin"

_GET_ADDRESS = 0xC0206921 if sys.platform == "darwin" else 0x8915  # SIOCGIFADDR
_VIRTUAL = ("docker", "br", "veth", "virbr", "vmnet", "tun", "utun")


def settle(scope: Scope, host: str, site: Site | None) -> str:
    """Note the request's origin and the server's root in `scope`, and give the path below that root.

    A path is answered with or without the site's prefix, so a proxy may strip it or not.
    """
    scheme = "https" if scope["scheme"] in ("https", "wss") else "http"
    proxied = site is not None and host in (site.name, site.origin.partition("://")[2])
    scope[SCOPE_KEY] = site.origin if site and proxied else f"{scheme}://{host}"
    path: str = scope["path"]
    if site is not None and site.prefix:
        if f"{path}/".startswith(f"{site.prefix}/"):
            path = path.removeprefix(site.prefix) or "/"
        scope["root_path"], scope["path"] = site.prefix, site.prefix + path
    return path


def root_of(request: Request) -> str:
    """The path that the server lies under, with no final slash. Usually empty."""
    return str(request.scope.get("root_path", ""))


def site_of(request: Request) -> str:
    """The server's address as this request knows it. The guard has checked its syntax, so it is safe in a policy."""
    return f"{request.scope[SCOPE_KEY]}{root_of(request)}"


def sites_for_others(request: Request) -> list[str]:
    """Where other machines can reach the server, likeliest first. Empty if they cannot."""
    settings = service(request, Settings)
    if settings.site is not None:
        return [settings.site.url]
    if not is_loopback(request.url.hostname or ""):
        return [site_of(request)]
    return network_sites(settings.host, request.scope["server"][1])


def network_sites(host: str, port: int) -> list[str]:
    hosts = _own_addresses() if host in ANY_ADDRESS else [host]
    return [f"http://{bracketed(each)}:{port}" for each in hosts if not is_loopback(each)]


def _own_addresses() -> list[str]:
    """Asks the kernel for each network interface's IPv4 address."""
    found = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _, name in sorted(socket.if_nameindex(), key=lambda each: each[1].startswith(_VIRTUAL)):
            with contextlib.suppress(OSError):  # it has none
                answer = fcntl.ioctl(handle, _GET_ADDRESS, name.encode().ljust(256, b"\0"))
                found.append(ipaddress.IPv4Address(answer[20:24]))
    return [str(address) for address in found if not address.is_link_local]
