"""People other than the owner, as REST clients of a test's server."""

import secrets

import httpx

from torchyard.wire import frames

PROJECT = {"files": {"main.py": "print(1)"}}
PASSWORD = "correct horse"


def problem(answer):
    return answer.status_code, answer.json()["type"].rpartition(":")[2]


def secret_of(link):
    return link["urls"][0].partition("#join=")[2]


def make_link(server, route="links", **fields):
    answer = server.http.post(f"/api/v1/{route}", json={"title": "Week 1", **fields})
    assert answer.status_code == 201, answer.text
    return answer.json()


class Stranger:
    """Has no token until it joins. `headers` go with each request."""

    def __init__(self, server, **headers):
        self._server = server
        self.headers = {"Authorization": "", **headers}
        self.id = self.token = None

    def __call__(self, method, path, body=None) -> httpx.Response:
        return self._server.http.request(method, f"/api/v1/{path}", json=body, headers=self.headers)

    def try_to_join(self, link, name, password=None):
        given = {} if password is None else {"password": password}
        return self._enter("join", {"secret": secret_of(link), "name": name, **given})

    def join(self, link, name, password=None):
        answer = self.try_to_join(link, name, password)
        assert answer.status_code == 200, answer.text
        return self

    def sign_in(self, name, password=PASSWORD):
        return self._enter("sign-in", {"name": name, "password": password})

    def start_run(self, **fields):
        return self(
            "POST", "runs", {"id": secrets.token_hex(16), "build": self._server.health["build"], **fields}
        )

    def _enter(self, route, body):
        answer = self("POST", route, body)
        if answer.is_success:
            self.id, self.token = answer.json()["id"], answer.json()["token"] or self.token
            self.headers["Authorization"] = f"Bearer {self.token}"
        return answer


def seated(server):
    return {run["id"]: run for run in server.http.get("/api/v1/seats").json()["runs"]}


def last_words(server, run):
    body = frames.EXCHANGE.pack(run["ticket"].encode(), 0)
    return server.http.post(f"/api/v1/runs/{run['id']}/exchange", content=body).content
