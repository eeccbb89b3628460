"""One place from which a person saves a project by REST, as a browser does."""

import base64
import hashlib
import itertools
import secrets

MIB = 2**20


def sha256(content):
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


class Writer:
    """`person` is a `Stranger`, or by default the owner. A file is text, bytes or `{"sha256": …}`."""

    def __init__(self, server, person=None, key=None):
        self._http, self._headers = server.http, person.headers if person else {}
        self.key, self.name, self.base = key or secrets.token_hex(16), secrets.token_hex(4), None
        self._sequence = itertools.count(1)

    def ask(self, method, path, headers=(), **options):
        return self._http.request(method, f"/api/v1/{path}", headers=self._headers | dict(headers), **options)

    def own(self, method="GET", path="", **options):
        return self.ask(method, f"projects/{self.key}{path}", **options)

    def body(self, files, **fields):
        def spelt(content):
            if isinstance(content, bytes):
                return {"base64": base64.b64encode(content).decode()}
            return {"text": content} if isinstance(content, str) else {"sha256": content["sha256"]}

        listed = [{"path": path, **spelt(content)} for path, content in files.items()]
        known = {"base": self.base, "writer": self.name, "sequence": next(self._sequence)}
        return {**known, "name": "Lab", "entry": "main.py", "files": listed, **fields}

    def try_to_save(self, files, **fields):
        answer = self.own("PUT", json=self.body(files, **fields))
        if answer.is_success:
            self.base = answer.json()["revision"]
        return answer

    def save(self, files, **fields):
        answer = self.try_to_save(files, **fields)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def try_to_upload(self, path, content):
        return self.ask("POST", "files", params={"project": self.key, "path": path}, content=content)

    def upload(self, path, content):
        answer = self.try_to_upload(path, content)
        assert answer.status_code == 201, answer.text
        return answer.json()

    def read(self, version=None):
        """The small files. Reading the newest makes it this writer's base."""
        project = self.own(path=f"/versions/{version}" if version else "").json()
        if version is None:
            self.base = project["revision"]
        hashes = {file["path"]: file["sha256"] for file in project["files"] if file["size"] <= 2 * MIB}
        held = self.own("POST", "/contents", json={"hashes": list(hashes.values())}).json()["contents"]
        return {
            path: content if isinstance(content := held[each], str) else base64.b64decode(content["base64"])
            for path, each in hashes.items()
        }

    def versions(self):
        return self.own(path="/versions").json()
