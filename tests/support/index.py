"""A package index on loopback."""

import hashlib
import html
import json
import zipfile

from support.mirror import make_wheel
from support.origin import Origin

LINUX = "cp314-cp314-manylinux_2_28_x86_64"


class PackageIndex(Origin):
    """A context manager. With `variables`, a server or `torchyard run` takes its packages from here."""

    def __init__(self, folder, as_json=False):
        super().__init__()
        self._folder, self._as_json, self._files = folder, as_json, {}
        self.variables = {
            "TORCHYARD_FETCH": "1",
            "TORCHYARD_PACKAGE_INDEX": f"{self.url}/simple",
            "no_proxy": "127.0.0.1",
        }

    def add(self, name, version="1.0", requires=(), files=None, tag="py3-none-any", **facts):
        """Gives the wheel's page. `facts` are `yanked`, `python`, `sha256` and `with_metadata`."""
        path = make_wheel(self._folder, name, files, requires, version, tag)
        page = f"/files/{path.name}"
        if facts.get("with_metadata"):
            with zipfile.ZipFile(path) as wheel:
                (record,) = (each for each in wheel.namelist() if each.endswith("/METADATA"))
                self.pages[f"{page}.metadata"] = wheel.read(record)
        return self.add_file(name, path.name, path.read_bytes(), **facts)

    def add_file(self, name, file, content=b"", yanked=False, python="", sha256=None, with_metadata=False):
        page = f"/files/{file}"
        self.pages[page] = content
        entry = {
            "filename": file,
            "url": f"../..{page}" if self._as_json else self.url + page,
            "hashes": {"sha256": _hash(content) if sha256 is None else sha256},
            "requires-python": python,
            "yanked": yanked,
            "core-metadata": with_metadata and {"sha256": _hash(self.pages[f"{page}.metadata"])},
        }
        entries = self._files.setdefault(name, [])
        entries.append(entry)
        if self._as_json:
            kind, body = "application/vnd.pypi.simple.v1+json", json.dumps({"files": entries})
        else:
            kind, body = "text/html", "\n".join(map(_anchor, entries))
        self.pages[f"/simple/{name}/"] = 200, {"Content-Type": kind}, body.encode()
        return page

    def wheels_fetched(self):
        return [each.path.removeprefix("/files/") for each in self.seen if each.path.endswith(".whl")]


def _hash(content):
    return hashlib.sha256(content).hexdigest()


def _anchor(entry):
    facts = (
        f'data-requires-python="{html.escape(entry["requires-python"])}"' + " data-yanked" * entry["yanked"]
    )
    if entry["core-metadata"]:
        facts += f' data-core-metadata="sha256={entry["core-metadata"]["sha256"]}"'
    return f'<a href="{entry["url"]}#sha256={entry["hashes"]["sha256"]}" {facts}>{entry["filename"]}</a><br>'
