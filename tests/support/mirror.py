"""A mirror on loopback that serves a folder, and small wheels to put on it."""

import functools
import http.server
import os
import threading
import zipfile
from pathlib import Path

from support.server import Server
from torchyard.packages.store import Packages


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.gate.wait(60)
        super().do_GET()

    def log_message(self, *_):
        pass


class Mirror:
    """A context manager with `url` and `requests`. While `gate` is cleared, answers are held back."""

    def __init__(self, folder):
        self.folder = Path(folder)
        handler = functools.partial(_Handler, directory=str(folder))
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.requests = self._server.requests = []
        self.gate = self._server.gate = threading.Event()
        self.gate.set()
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()


def make_wheel(folder, name, files=None, requires=(), version="1.0", tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Requires-Dist: {each}" for each in requires]
    contents = dict(files or {f"{name.replace('-', '_')}/__init__.py": f"VERSION = {version!r}\n"})
    contents[f"{stem}.dist-info/METADATA"] = "\n".join(metadata) + "\n"
    contents[f"{stem}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    contents[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in contents)
    path = Path(folder, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for inner, content in contents.items():
            wheel.writestr(inner, content)
    return path


def add_regex_stand_in(data_dir):
    """For Pyodide's compiled `regex`, which transformers imports but seldom needs."""
    source = "import re\nglobals().update({name: getattr(re, name) for name in re.__all__})\n"
    Packages(Path(data_dir)).add(make_wheel(data_dir, "regex", {"regex.py": source}, version="2026.3.32"))


def online_server(data_dir):
    """One that gets real libraries from the package index, and real models from the hub."""
    add_regex_stand_in(data_dir)
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")  # named, so that it may be a private mirror
    return Server(TORCHYARD_DATA_DIR=str(data_dir), TORCHYARD_FETCH="1", HF_ENDPOINT=hub)
