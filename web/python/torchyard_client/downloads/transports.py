"""Puts a `Responder` where each HTTP library would open a connection. All above that is the library's own.

urllib carries `torch.hub`, torchvision and pandas; urllib3 carries requests; httpx or httpx2 carries
`huggingface_hub`.
"""

import asyncio
import functools
import itertools
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from torchyard_client.downloads.client import DownloadError, stream_of
from torchyard_client.downloads.responses import Request, Responder, Response
from torchyard_client.downloads.saving import Download, save_for

_USUAL_PORTS = {"http": 80, "https": 443}
_DOWNLOAD = "torchyard_download"
"""Among an httpx response's extensions."""


def adjustments(respond: Responder) -> dict[str, Callable[[Any], object]]:
    """For `AfterImport`."""
    hooks = {"urllib.request": _urllib, "urllib3": _urllib3, "httpx": _httpx, "httpx2": _httpx}
    return {name: functools.partial(hook, respond) for name, hook in hooks.items()}


def _request(
    method: str, url: str, headers: Iterable[tuple[Any, Any]], has_body: bool, timeout: object
) -> Request:
    """Each library has an object of its own for "no timeout was given"."""
    named = {str(name).lower(): str(value) for name, value in headers}
    seconds = timeout if isinstance(timeout, int | float) else None
    return Request(method.upper(), url.partition("#")[0], named, has_body, seconds)


def _parsed(response: Response, method: str) -> Any:
    """As `http.client` would have read it from a socket."""
    import http.client

    lines = [f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, '')}"]
    lines += [f"{name}: {value}" for name, value in response.headers.items()]
    head = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")
    socket: Any = SimpleNamespace(makefile=lambda mode: stream_of(itertools.chain([head], response.pieces)))
    parsed = http.client.HTTPResponse(socket, method=method)
    parsed.begin()
    return parsed


def _offer_saving(parsed: Any, download: Download) -> None:
    """A read from the very start may find that its caller need not have the bytes."""
    own = parsed.read
    chunks: Iterator[bytes] | None = None

    def read(amt: int | None = None) -> Any:
        nonlocal chunks
        if parsed.length == download.size and (chunks := save_for(sys._getframe(1), download)):
            parsed.length = 0
        return own(amt) if chunks is None else next(chunks, b"")

    parsed.read = read


def _urllib(respond: Responder, module: Any) -> None:
    otherwise = module.AbstractHTTPHandler.do_open

    @functools.wraps(otherwise)
    def do_open(handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
        request = _request(
            req.get_method(), req.full_url, req.header_items(), req.data is not None, req.timeout
        )
        try:
            response = respond(request)
        except DownloadError as error:
            raise (TimeoutError if error.kind == "timeout" else module.URLError)(str(error)) from None
        if response is None:
            return otherwise(handler, http_class, req, **options)
        parsed = _parsed(response, request.method)
        parsed.url, parsed.msg = req.full_url, parsed.reason
        if response.download:
            _offer_saving(parsed, response.download)
        return parsed

    module.AbstractHTTPHandler.do_open = do_open


def _urllib3(respond: Responder, module: Any) -> None:
    otherwise = module.HTTPConnectionPool.urlopen

    @functools.wraps(otherwise)
    def urlopen(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *args: Any, **options: Any
    ) -> Any:
        port = "" if pool.port in (None, _USUAL_PORTS[pool.scheme]) else f":{pool.port}"
        address = f"{pool.scheme}://{pool.host}{port}{url}" if url.startswith("/") else url
        sent = pool.headers if headers is None else headers
        timeout = options.get("timeout", pool.timeout)
        if isinstance(timeout, module.Timeout):
            timeout = timeout.total or timeout.read_timeout
        try:
            response = respond(request := _request(method, address, sent.items(), bool(body), timeout))
        except DownloadError as error:
            if error.kind == "timeout":
                raise module.exceptions.ReadTimeoutError(pool, url, str(error)) from None
            raise
        if response is None:
            return otherwise(pool, method, url, body, headers, *args, **options)
        parsed = _parsed(response, request.method)
        return module.HTTPResponse(
            parsed,
            parsed.getheaders(),
            parsed.status,
            version=parsed.version,
            reason=parsed.reason,
            preload_content=options.get("preload_content", True),
            decode_content=options.get("decode_content", True),
            original_response=parsed,
            request_method=request.method,
            request_url=url,
        )

    module.HTTPConnectionPool.urlopen = urlopen


def _httpx(respond: Responder, httpx: Any) -> None:
    otherwise = httpx.HTTPTransport.handle_request
    otherwise_async = httpx.AsyncHTTPTransport.handle_async_request
    own_iter_bytes = httpx.Response.iter_bytes

    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, pieces: Iterator[bytes]) -> None:
            self._pieces = pieces

        def __iter__(self) -> Iterator[bytes]:
            return iter(self._next, None)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            while (piece := await asyncio.to_thread(self._next)) is not None:
                yield piece

        def _next(self) -> bytes | None:
            try:
                return next(self._pieces, None)
            except DownloadError as error:
                raise httpx.ReadError(str(error)) from None

    def answer(request: Any) -> Any:
        has_body = request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers
        timeout = request.extensions.get("timeout", {}).get("read")
        try:
            response = respond(
                _request(request.method, str(request.url), request.headers.items(), has_body, timeout)
            )
        except DownloadError as error:
            if error.kind == "timeout":
                raise httpx.ReadTimeout(str(error)) from None
            # `huggingface_hub` would retry a ConnectError, and then put its own words in place of these.
            raise httpx.ProxyError(str(error)) from None
        if response is None:
            return None
        headers = [(name, value.encode("latin-1", "replace")) for name, value in response.headers.items()]
        extensions = {_DOWNLOAD: response.download} if response.download else {}
        return httpx.Response(
            response.status, headers=headers, stream=Body(response.pieces), extensions=extensions
        )

    @functools.wraps(own_iter_bytes)
    def iter_bytes(response: Any, chunk_size: int | None = None) -> Any:
        download = response.extensions.pop(_DOWNLOAD, None)
        return save_for(sys._getframe(1), download) or own_iter_bytes(response, chunk_size)

    @functools.wraps(otherwise)
    def handle_request(transport: Any, request: Any) -> Any:
        return answer(request) or otherwise(transport, request)

    @functools.wraps(otherwise_async)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        # Under Trio there is no asyncio loop, and the request takes its own way.
        response = asyncio._get_running_loop() and await asyncio.to_thread(answer, request)
        return response or await otherwise_async(transport, request)

    httpx.Response.iter_bytes = iter_bytes
    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
