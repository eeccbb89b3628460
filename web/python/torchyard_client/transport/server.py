"""One request to the run's server that waits for its answer, from a worker or from a terminal."""

import sys

from torchyard_client.interpreter import javascript

_ANSWER_SECONDS = 150


def post(url: str, body: bytes) -> tuple[int, bytes]:
    """The answer's status and body. Raises ConnectionError if there is no answer."""
    return _post_from_worker(url, body) if sys.platform == "emscripten" else _post_directly(url, body)


def _post_from_worker(url: str, body: bytes) -> tuple[int, bytes]:
    from pyodide.ffi import JsException, to_js

    request = javascript.new_request()
    try:
        request.open("POST", url, False)
        request.responseType = "arraybuffer"
        request.timeout = _ANSWER_SECONDS * 1000
        request.send(to_js(body))
    except JsException:
        raise ConnectionError("The server could not be reached.") from None
    return request.status, request.response.to_bytes()


def _post_directly(url: str, body: bytes) -> tuple[int, bytes]:
    import http.client
    import urllib.error
    import urllib.request

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, body, timeout=_ANSWER_SECONDS) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()
    except (OSError, http.client.HTTPException) as failure:
        raise ConnectionError(f"The server could not be reached: {failure}") from None
