"""Sites on loopback for the server to download from, with validators, ranges, redirects and faults."""

import contextlib
import hashlib
import http.server
import threading
from typing import NamedTuple

COMMIT = "c0ffee" * 6 + "abcd"


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    status: int


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        origin, path = self.server.origin, self.path.partition("?")[0]
        page = origin.pages.get(path, (404, {}, b"nothing here"))
        status, headers, body = (200, {}, page) if isinstance(page, bytes) else page
        if status == 200:
            etag = f'"{hashlib.sha1(body).hexdigest()}"'
            headers = {"ETag": etag, "Set-Cookie": "visit=1", **headers}
            version = headers["ETag"] or headers.get("Last-Modified")
            if version and version == (self.headers["If-None-Match"] or self.headers["If-Modified-Since"]):
                status, body = 304, b""
            elif version and version == self.headers["If-Range"]:
                start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
                headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
                status, body = 206, body[start:]
        sent = {name.lower(): value for name, value in self.headers.items()}
        origin.seen.append(Seen(self.command, self.path, sent, status))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close", **headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            half = len(body) // 2
            with contextlib.suppress(OSError):
                self.wfile.write(body[:half])
                origin.gate.wait(120)
                if origin.cuts and body:
                    origin.cuts -= 1
                else:
                    self.wfile.write(body[half:])

    do_GET = do_HEAD = do_POST = do_CONNECT = answer

    def log_message(self, *_):
        pass


class Origin:
    """A context manager. `pages` has, by path, bytes or (status, headers, bytes); a header of None is left out.

    While `gate` is cleared, each body stops half way. The next `cuts` bodies end there.
    """

    def __init__(self, pages=(), tls=None):
        self.pages, self.seen, self.cuts = dict(pages), [], 0
        self.gate = threading.Event()
        self.gate.set()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.origin = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = {
            "TORCHYARD_FETCH": "1",
            "TORCHYARD_DOWNLOAD_MIRRORS": f"*={self.url} huggingface.co={self.url}/huggingface.co",
            "no_proxy": "127.0.0.1",
        }
        """With these a server takes https://HOST/PATH from the page /HOST/PATH, and nothing from elsewhere."""
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def statuses(self, ending=""):
        return [each.status for each in self.seen if each.path.partition("?")[0].endswith(ending)]

    def add_model(self, name, config, weights):
        """As Hugging Face serves one: a small file by a redirect within the hub, and a large one from its CDN."""
        sha256, said = hashlib.sha256(weights).hexdigest(), {"X-Repo-Commit": COMMIT}
        small = f"/api/resolve-cache/models/{name}/{COMMIT}/config.json"
        self.pages[f"/huggingface.co{small}"] = 200, said, config
        self.pages[f"/cdn-lfs.hf.co/{sha256}"] = weights
        large = {"X-Linked-Etag": f'"{sha256}"', "X-Linked-Size": len(weights), "X-Xet-Hash": "0" * 64}
        large["Location"] = f"https://cdn-lfs.hf.co/{sha256}?signature=1"
        for revision in ("main", COMMIT):
            folder = f"/huggingface.co/{name}/resolve/{revision}"
            self.pages[f"{folder}/config.json"] = 307, said | {"Location": small}, b""
            self.pages[f"{folder}/model.bin"] = 302, said | large, b""
            self.pages[f"{folder}/absent.json"] = 404, said | {"X-Error-Code": "EntryNotFound"}, b""

    def close(self):
        self.gate.set()
        self.stop_listening()

    def stop_listening(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
