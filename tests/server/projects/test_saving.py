"""Projects on the server: saves from several places, and the history."""

import asyncio
import json
import random
from collections import Counter

import pytest
from sqlalchemy import select

from support.people import Stranger, make_link, problem
from support.projects import MIB, Writer, sha256
from torchyard.db import tables
from torchyard.db.files import FileFolder
from torchyard.projects import history, manifests
from torchyard.projects.bodies import check_save
from torchyard.projects.settings import ProjectSettings
from torchyard.projects.store import Projects
from torchyard.projects.tables import contents


def test_a_project_comes_back_byte_for_byte(server):
    files = {
        "main.py": "\ufeffprint('é 😀')\r\n",
        "data/a.bin": b"\0\xff",
        "empty.py": "",
        "latin.csv": b"\xe9",
    }
    school = Writer(server)
    saved = school.save(files, args=["--lr", "0.1"], folders=["runs"], origin="classifier")
    assert Writer(server, key=school.key).read() == files
    assert school.own().json() == saved
    assert (saved["args"], saved["folders"], saved["origin"]) == (["--lr", "0.1"], ["runs"], "classifier")
    assert [file["path"] for file in saved["files"]] == list(files)


def test_a_save_never_replaces_what_its_writer_has_not_seen(server):
    school = Writer(server)
    school.save({"main.py": "first"})
    home = Writer(server, key=school.key)
    assert problem(home.try_to_save({"main.py": "blind"})) == (409, "conflict")
    home.read()
    home.save({"main.py": "better"})
    assert problem(school.try_to_save({"main.py": "old"})) == (409, "conflict")
    assert problem(school.own("DELETE", params={"base": school.base})) == (409, "conflict")
    assert school.read() == {"main.py": "better"}


def test_answers_may_be_lost_and_saves_may_come_late(server):
    writer = Writer(server)
    writer.save({"main.py": "0"})
    late, lost, last = (writer.body({"main.py": text}) for text in "123")
    first = writer.own("PUT", json=lost).json()
    assert writer.own("PUT", json=lost).json() == first
    assert problem(writer.own("PUT", json={**lost, "name": "Another"})) == (409, "conflict")
    assert writer.own("PUT", json=last).status_code == 200
    assert problem(writer.own("PUT", json=late)) == (409, "conflict")
    assert writer.read() == {"main.py": "3"}


def test_typing_is_one_version_and_a_loss_is_another(server):
    writer, code = Writer(server), "x = 1\n" * 100
    writer.save({"main.py": ""})
    for typed in ("x", "x =", code):
        writer.save({"main.py": typed, "notes.txt": "keep"})
    writer.save({"main.py": "x", "notes.txt": "keep"})
    writer.save({"main.py": "x"})
    writer.save({"main.py": {"sha256": sha256(code)}}, label="Restored")
    writer.save({"main.py": code + "y"})
    assert [(each["number"], each["label"], each["changed"]) for each in writer.versions()] == [
        (6, None, ["main.py"]),
        (5, "Restored", ["main.py"]),
        (4, None, ["notes.txt"]),
        (3, None, ["main.py"]),
        (2, None, ["main.py", "notes.txt"]),
        (1, None, ["main.py"]),
    ]
    assert writer.read(2) == {"main.py": code, "notes.txt": "keep"}
    assert [each["number"] for each in writer.own(path="/versions?before=3&limit=1").json()] == [2]
    refusal = writer.try_to_save({"main.py": {"sha256": sha256("x =")}})
    assert (*problem(refusal), refusal.json()["hashes"]) == (409, "missing-files", [sha256("x =")])

    assert writer.own("DELETE", "/versions").status_code == 204
    assert [each["number"] for each in writer.versions()] == [6]
    assert writer.read() == {"main.py": code + "y"}


def test_a_deleted_project_is_known_as_such_until_it_is_saved_again(server):
    writer = Writer(server)
    assert problem(writer.own()) == (404, "no-such-project")
    writer.save({"main.py": "1"})
    assert writer.own("DELETE").status_code == 204
    assert problem(writer.own()) == (410, "project-deleted")
    assert writer.key in writer.ask("GET", "projects").json()["deleted"]
    writer.save({"main.py": "edited offline"})
    listing = writer.ask("GET", "projects").json()
    assert writer.key == listing["projects"][0]["id"] and writer.key not in listing["deleted"]


def test_the_teacher_reads_a_copy_of_a_lesson_and_nothing_else(server):
    link = make_link(server)
    ann, dan = (Stranger(server).join(link, name) for name in ("Ann", "Dan"))
    copy, diary = Writer(server, ann, f"{link['id']}-{ann.id}"), Writer(server, ann)
    large = [each.upload("model.pt", random.randbytes(3 * MIB)) for each in (copy, diary)]
    copy.save({"main.py": "solution", "model.pt": large[0]})
    diary.save({"main.py": "private", "model.pt": large[1]})

    teacher, hers = Writer(server, key=copy.key), {"person": ann.id}
    wanted = {"hashes": [sha256("solution"), sha256("private")]}
    assert teacher.own(params=hers).json() == copy.own().json()
    assert teacher.own("POST", "/contents", params=hers, json=wanted).json() == {
        "contents": {sha256("solution"): "solution"}
    }
    assert problem(teacher.ask("GET", f"projects/{diary.key}", params=hers)) == (403, "private")
    assert [teacher.ask("GET", f"files/{each['sha256']}", params=hers).status_code for each in large] == [
        200,
        404,
    ]

    classmate = Writer(server, dan, copy.key)
    assert problem(classmate.own()) == (404, "no-such-project")
    assert problem(classmate.own(params=hers)) == (403, "owner-only")
    assert problem(classmate.ask("GET", f"files/{large[0]['sha256']}")) == (404, "no-such-file")
    assert problem(classmate.try_to_save({"stolen.pt": large[0]})) == (409, "missing-files")
    assert problem(Writer(server, Stranger(server)).own()) == (401, "bad-token")

    assert server.http.patch(f"/api/v1/links/{link['id']}", json={"revoked": True}).is_success
    copy.save({"main.py": "last words", "model.pt": large[0]})
    assert copy.ask("GET", f"files/{large[0]['sha256']}").status_code == 200
    assert problem(copy.try_to_upload("more.pt", bytes(3 * MIB)))[0] == 401


@pytest.mark.parametrize(
    ("files", "status", "named"),
    [
        ([{"path": "../up.py", "text": ""}], 422, "../up.py"),
        ([{"path": "a", "text": ""}, {"path": "a/b", "text": ""}], 422, "name of another file"),
        ([{"path": "a", "text": ""}, {"path": "a", "text": "2"}], 422, "twice"),
        ([{"path": "a"}], 422, "just one of"),
        ([{"path": "a", "base64": "!"}], 422, "base64"),
        ([{"path": "big.txt", "text": "é" * (MIB + 1)}], 413, "big.txt is over 2 MiB"),
        ([{"path": str(number), "text": ""} for number in range(1001)], 422, "1000"),
    ],
)
def test_a_bad_save_names_its_fault_and_changes_nothing(server, files, status, named):
    writer = Writer(server)
    saved = writer.save({"main.py": "1"})
    refusal = writer.own("PUT", json={**writer.body({}), "files": files})
    assert refusal.status_code == status and named in refusal.json()["detail"]
    assert writer.own().json() == saved


def test_half_a_character_does_not_stop_the_saving(server):
    writer = Writer(server)
    body = writer.body({"main.py": "a\ud83d"}, name="Cut \0\ud83d")
    assert writer.own("PUT", content=json.dumps(body)).json()["name"] == "Cut \ufffd\ufffd"
    assert writer.read() == {"main.py": "a\ufffd"}


def test_every_version_stays_whole_and_the_room_is_counted(connect, tmp_path, monkeypatch):
    database, draw = connect(), random.Random(0)
    projects = Projects(database, FileFolder(tmp_path), ProjectSettings())
    lines = ["", "0", "1\n", *(f"{number}" * 20_000 + "\n" for number in range(4))]  # a long line is a piece
    monkeypatch.setattr(manifests, "_NOTABLE_BYTES", MIB)

    async def play():
        base, expected = None, {}
        for sequence in range(60):
            monkeypatch.setattr(history, "VERSION_SECONDS", draw.choice([0, 120, 120, 120]))
            files = {
                path: "".join(draw.choices(lines, k=draw.randrange(4)))
                for path in "abc"
                if draw.random() < 0.95
            }
            body = {
                "base": base,
                "writer": draw.choice("wwwwwx"),
                "sequence": sequence,
                "name": "",
                "entry": "a",
            }
            body["files"] = [{"path": path, "text": text} for path, text in files.items()]
            stored = await projects.save("owner", "key", check_save(json.dumps(body).encode()))
            base, expected[stored.project.version] = stored.project.revision, files
        assert 10 < len(expected) < 50
        for number, files in expected.items():
            manifest = (await projects.get("owner", "key", number)).manifest
            held = await projects.contents("owner", "key", manifest.hashes())
            assert {path: held[entry.sha256].decode() for path, entry in manifest.files.items()} == files

        await projects.clear_history("owner", "key")
        await projects.save("owner", "twin", check_save(json.dumps(body).encode()))
        assert len({row.size for row in await database.rows(select(tables.items.c.size))}) == 1
        rows = await database.rows(select(contents.c.item))
        assert len(set(Counter(rows).values())) == 1

    asyncio.run(play())


def test_an_hour_of_typing_in_a_notebook_keeps_its_outputs_once(connect, tmp_path, monkeypatch):
    database, draw = connect(), random.Random(0)
    projects = Projects(database, FileFolder(tmp_path), ProjectSettings())
    monkeypatch.setattr(history, "VERSION_SECONDS", 0)
    cells = [
        {"outputs": [draw.randbytes(10_000).hex(), [f"{draw.random()}\n" for _ in range(200)]], "source": []}
        for _ in range(50)
    ]

    async def play():
        for sequence in range(30):
            draw.choice(cells)["source"].append(f"x = {sequence}\n")
            files = [{"path": "a.ipynb", "text": (text := json.dumps({"cells": cells}, indent=1))}]
            body = {"writer": "w", "sequence": sequence, "name": "", "entry": "a.ipynb", "files": files}
            stored = await projects.save("owner", "key", check_save(json.dumps(body).encode()))
        assert stored.project.version == 30
        assert await projects.contents("owner", "key", {sha256(text)}) == {sha256(text): text.encode()}
        (item,) = await database.rows(select(tables.items.c.size))
        assert len(text) < item.size < 2 * len(text)

    asyncio.run(play())
