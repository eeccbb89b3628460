"""Requests to other machines. Each hop is checked, and carries only the headers that are made here.

httpx's transports are used without its client, which would keep cookies, read `.netrc` and follow redirects.
"""

import base64
import contextlib
import functools
import ipaddress
import os
import socket
import ssl
import urllib.request
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import httpx

from torchyard.fetching import hub
from torchyard.fetching.errors import FetchError, PrivateAddress, Unreachable
from torchyard.fetching.settings import FetchSettings
from torchyard.fetching.sites import check_listed, host_of, parse_url

MAX_REDIRECTS = 10
_CONNECT_SECONDS = 10.0
_ADDRESSES_TRIED = 3
# `Via` also keeps `torchyard run` from taking these for its script's requests.
_HEADERS = {"User-Agent": "torchyard", "Via": "1.1 torchyard", "Accept": "*/*", "Accept-Encoding": "identity"}
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")  # older Pythons call most of it global

Resolver = Callable[[str], list[str]]


def resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, 443, type=socket.SOCK_STREAM)]


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
    if address in _NAT64:
        return is_public(str(ipaddress.IPv4Address(int(address) % 2**32)))
    return address.is_global and address in _GLOBAL_UNICAST and not (address.sixtofour or address.teredo)


@dataclass(frozen=True)
class Reply:
    """The response at the end of an address's redirects, with its body unread."""

    response: httpx.Response
    url: httpx.URL
    redirect: int | None
    """The status of the first redirect."""
    headers: dict[str, str]
    """Its own, and what a hub said of the file on the way."""


class Origins:
    def __init__(self, settings: FetchSettings, resolver: Resolver) -> None:
        self._resolve = resolver
        endpoint = os.environ.get("HF_ENDPOINT")
        self._mirrors = ({hub.HOST: endpoint} if endpoint else {}) | settings.download_mirrors
        silence = settings.download_silence_seconds
        self._timeout = httpx.Timeout(silence, connect=min(silence, _CONNECT_SECONDS)).as_dict()
        self._transport = functools.lru_cache(64)(self._make_transport)

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        url: httpx.URL,
        sites: Collection[str],
        conditions: Callable[[httpx.URL], Mapping[str, str]] = lambda url: {},
    ) -> Iterator[Reply]:
        """`conditions` gives a hop's further headers. Failures of the network, also later, become `Unreachable`."""
        redirect, said = None, dict[str, str]()
        try:
            for _ in range(MAX_REDIRECTS + 1):
                check_listed(url, sites)
                with contextlib.closing(self._send(method, url, conditions(url))) as response:
                    said = hub.facts(url, response.headers) | said
                    if not response.has_redirect_location:
                        yield Reply(response, url, redirect, _kept(response.headers) | said)
                        return
                redirect = redirect or response.status_code
                url = self._next(url, response.headers["location"])
        except httpx.TransportError as error:
            raise Unreachable(f"The server could not get it from {host_of(url)}: {_reason(error)}.") from None
        raise FetchError(f"The address leads through more than {MAX_REDIRECTS} redirects.")

    def _send(self, method: str, url: httpx.URL, conditions: Mapping[str, str]) -> httpx.Response:
        mirror = self._mirror(url)
        target = httpx.URL(mirror + url.raw_path.decode()) if mirror else url
        headers = {**_HEADERS, **conditions, "Host": target.netloc.decode()}
        if target.userinfo:
            login = base64.b64encode(f"{target.username}:{target.password}".encode()).decode()
            headers["Authorization"] = f"Basic {login}"
        host, proxy = host_of(target), _proxy_for(target)

        def send(to: httpx.URL) -> httpx.Response:
            extensions = {"timeout": self._timeout} | ({} if proxy else {"sni_hostname": host})
            request = httpx.Request(method, to, headers=headers, extensions=extensions)
            return self._transport(host, proxy).handle_request(request)

        if mirror or proxy:
            return send(target)
        # To the very address that was checked: a second look-up could give another.
        *others, last = (url.copy_with(host=address) for address in self._public_addresses(host))
        for address in others:
            with contextlib.suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return send(address)
        return send(last)

    def _public_addresses(self, host: str) -> list[str]:
        try:
            addresses = self._resolve(host)
        except OSError:
            raise Unreachable(f"The server could not look up the name {host}.") from None
        if not all(map(is_public, addresses)):
            raise PrivateAddress(
                f"{host} has a private address, which the server does not fetch from. If that is meant, "
                "its owner can name a mirror in TORCHYARD_DOWNLOAD_MIRRORS, or a proxy in HTTPS_PROXY."
            )
        # The first of the other family comes early, for a machine on which only one family works.
        first = addresses[0]
        other = [address for address in addresses if (":" in address) != (":" in first)][:1]
        return list(dict.fromkeys([first, *other, *addresses]))[:_ADDRESSES_TRIED]

    def _mirror(self, url: httpx.URL) -> str | None:
        host = host_of(url)
        if host in self._mirrors:
            return self._mirrors[host].rstrip("/")
        return f"{self._mirrors['*'].rstrip('/')}/{host}" if "*" in self._mirrors else None

    def _next(self, url: httpx.URL, location: str) -> httpx.URL:
        """A mirror's redirect to itself counts as one within the host that it stands for."""
        try:
            if mirror := self._mirror(url):
                base = str(httpx.URL(mirror).copy_with(userinfo=b"")).rstrip("/")
                target = str(httpx.URL(base + url.raw_path.decode()).join(location))
                if target.startswith(f"{base}/"):
                    return parse_url(f"https://{host_of(url)}{target.removeprefix(base)}")
            return parse_url(str(url.join(location)))
        except (FetchError, httpx.InvalidURL, ValueError) as error:
            reason = error if isinstance(error, FetchError) else "That is not a web address."
            raise FetchError(f"{host_of(url)} redirects to an address that is refused. {reason}") from None

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    def _make_transport(self, host: str, proxy: str | None) -> httpx.HTTPTransport:
        """One for each host, since hosts can share an address, and a certificate is checked only on connecting."""
        return httpx.HTTPTransport(verify=self._tls, proxy=proxy)


def _proxy_for(url: httpx.URL) -> str | None:
    proxy = urllib.request.getproxies_environment().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(host_of(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


_KEPT_HEADERS = (
    "cache-control", "content-disposition", "content-encoding", "content-length", "content-type", "etag",
    "last-modified", "link", "retry-after",
)  # fmt: skip


def _kept(headers: httpx.Headers) -> dict[str, str]:
    """Never cookies. Values keep their bytes, as Latin-1."""
    headers = httpx.Headers(headers, encoding="latin-1")
    return {name: headers[name] for name in _KEPT_HEADERS if name in headers}


def _reason(error: httpx.TransportError) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "it did not answer in time (TORCHYARD_DOWNLOAD_SILENCE_SECONDS)"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted (the owner can name others in SSL_CERT_FILE)"
    if isinstance(error, httpx.ProxyError):
        return "the proxy refused"
    return (
        "no connection could be made" if isinstance(error, httpx.ConnectError) else "the transfer broke off"
    )
