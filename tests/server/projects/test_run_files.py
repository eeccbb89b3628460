"""A run's ticket, and the large files that it gives access to. Downloads that need no token."""

import io
import random
import socket
import zipfile

import pytest

from support.people import Stranger, make_link, problem
from support.projects import MIB, Writer, sha256

CONTENT = random.Random(0).randbytes(3 * MIB)


class Script:
    """A member's run, with the requests of its page and of its worker."""

    def __init__(self, server, name):
        self._server, self.person = server, Stranger(server).join(make_link(server), name)
        self.run = self.person.start_run().json()
        self.route = f"runs/{self.run['id']}/files"
        self.project = Writer(server, self.person)

    def allow(self, *readable, by=None, **fields):
        answer = {"number": 1, "refusal": None, "project": self.project.key, "readable": readable, **fields}
        return (by or self.person)("PUT", self.route, answer)

    def __call__(self, route, piece=b"", ticket=None, **query):
        body = (ticket or self.run["ticket"]).encode() + piece
        headers = {"Authorization": "", "Origin": "null"}
        return self._server.http.post(
            f"/api/v1/{self.route}/{route}", params=query, content=body, headers=headers
        )


@pytest.fixture
def script(server, request):
    made = Script(server, request.node.name[-20:])
    yield made
    made.person("DELETE", f"runs/{made.run['id']}")


def test_a_script_reads_only_what_its_page_has_named(server, script):
    ours = script.project.upload("a.bin", CONTENT)["sha256"]
    other_project = Writer(server, script.person).upload("b.bin", CONTENT[::-1])["sha256"]
    owners = Writer(server).upload("c.bin", CONTENT + b"!")["sha256"]

    def read(sha256, **options):
        return script("read", sha256=sha256, start=5, count=10, **options)

    assert problem(read(ours)) == (403, "private")
    neighbour = Stranger(server).join(make_link(server), "Neighbour")
    assert problem(script.allow(ours, by=neighbour)) == (404, "no-such-run")
    assert script.allow(ours, owners, refusal="No.").status_code == 204
    assert script("answer", number=1).json() == {"answered": 1, "refusal": "No."}
    assert read(ours).content == CONTENT[5:15]
    assert problem(read(ours, ticket="0" * 32)) == (404, "no-such-run")
    assert problem(read(owners)) == (404, "no-such-file")
    assert problem(read(other_project)) == (403, "private")
    copying = script("write", path="d.bin", size=3 * MIB, start=0, source=other_project, count=3 * MIB)
    assert problem(copying) == (403, "private")


def test_a_file_arrives_in_pieces_that_may_be_repeated_or_copied(script):
    def write(start, piece=b"", size=3 * MIB, **query):
        return script("write", piece, path="a.bin", size=size, start=start, **query)

    assert problem(write(0, CONTENT)) == (403, "private")
    script.allow()
    assert problem(write(0, CONTENT, size=2**31 + 1)) == (413, "too-large")
    assert write(0, CONTENT[:MIB]).json() == {}
    assert problem(write(2 * MIB, CONTENT[2 * MIB :])) == (409, "incomplete")
    assert problem(write(MIB, CONTENT)) == (409, "incomplete")
    for _ in range(2):
        assert write(MIB, CONTENT[MIB : 2 * MIB]).json() == {}
    for _ in range(2):
        assert write(2 * MIB, CONTENT[2 * MIB :]).json() == {"sha256": sha256(CONTENT), "size": 3 * MIB}

    write(0, size=3 * MIB + 4, source=sha256(CONTENT), count=3 * MIB)
    assert write(3 * MIB, b"more", size=3 * MIB + 4).json()["sha256"] == sha256(CONTENT + b"more")
    written = {sha256(CONTENT): 3 * MIB, sha256(CONTENT + b"more"): 3 * MIB + 4}
    assert script.person("GET", script.route).json() == written


def test_a_piece_with_a_wrong_ticket_is_refused_before_it_is_read(server, script):
    head = f"POST /api/v1/{script.route}/write?path=a&size={8 * MIB}&start=0 HTTP/1.1\r\nHost: localhost"
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        connection.sendall(f"{head}\r\nContent-Length: {8 * MIB}\r\n\r\n{'0' * 32}".encode())
        assert connection.recv(12) == b"HTTP/1.1 404"
    assert problem(script("write", bytes(8 * MIB + 1), path="a", size=9 * MIB, start=0)) == (413, "too-large")


def test_an_export_is_whole_and_its_address_works_once(server):
    project = Writer(server, Stranger(server).join(make_link(server), "Exporter"))
    large = project.upload("out/a.bin", CONTENT)
    project.save({"main.py": "# é", "out/a.bin": large, "empty": ""}, name='A "lab"\u2028', folders=["new"])

    def take(offer):
        address = offer.json()["path"]
        taken, again = (server.http.get(address, headers={"Authorization": ""}) for _ in range(2))
        assert problem(again) == (404, "no-such-export")
        return taken

    taken = take(project.own("POST", "/export", json={"settings": "{}"}))
    assert taken.headers["Content-Disposition"] == "attachment; filename*=UTF-8''A%20%22lab%22%E2%80%A8.zip"
    with zipfile.ZipFile(io.BytesIO(taken.content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert files == {
        "main.py": "# é".encode(),
        "out/a.bin": CONTENT,
        "empty": b"",
        "new/": b"",
        "torchyard.json": b"{}",
    }

    route = f"files/{large['sha256']}/export?name=a.bin"
    assert take(project.ask("POST", route)).content == CONTENT
    assert problem(Stranger(server).join(make_link(server), "Another")("POST", route)) == (
        404,
        "no-such-file",
    )
