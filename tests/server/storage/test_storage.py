"""What takes the room, by REST, on SQLite and PostgreSQL."""

import asyncio
import os
import shutil
from types import SimpleNamespace

import pytest
import torch

from support.experiments import Remote
from support.jobs import RANDOM_NUMBER
from support.people import PROJECT, Stranger, make_link, problem
from support.projects import MIB, Writer
from support.server import Server
from torchyard.db import StoreFull
from torchyard.db.files import FileFolder
from torchyard.projects.files import Files
from torchyard.projects.settings import ProjectSettings


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
def test_a_full_quota_names_its_takers_and_each_kind_is_listed_and_deleted(request, tmp_path, database):
    flags = ["--data-dir", str(tmp_path)]
    if database == "postgresql":
        flags += ["--database-url", request.getfixturevalue("postgresql").new_database()]
    with Server(*flags, TORCHYARD_PERSON_STORE_MIB="13") as server:
        lesson = make_link(server, "lessons", **PROJECT)
        ada, bob = (Stranger(server).join(lesson, name) for name in ("Ada", "Bob"))
        ada("POST", f"lessons/{lesson['id']}/hand-in", PROJECT).raise_for_status()
        share = ada("POST", "shares", {"title": "My link", "files": {"main.py": "#" * 90_000}}).json()
        job = ada("POST", "submit?wait=60", {**RANDOM_NUMBER, "title": "My job"}).json()
        experiment = Remote.open(server, {"w": torch.zeros(9000)}, ada.headers, name="Ours")
        lab = Writer(server, ada)
        for size in (5, 4):
            model = lab.upload("model.pt", os.urandom(size * MIB))
            lab.save({"main.py": "", "model.pt": model})
        lab.upload("stray.pt", os.urandom(3 * MIB))

        refusal = lab.try_to_upload("more.pt", bytes(3 * MIB))
        assert problem(refusal) == (507, "store-full")
        assert "taken by files (12 MiB), shares (92" in refusal.json()["detail"]
        lab.save({"main.py": "#" * MIB, "model.pt": model})

        own = ada("GET", "storage").json()
        listed = [(item["kind"], item["name"], item["note"], item["deletable"]) for item in own["items"]]
        assert listed[:3] == [
            ("file", "model.pt", "Only in the history of “Lab”", True),
            ("file", "model.pt", "In “Lab”. Delete it there first", False),
            ("file", "stray.pt", "In no project", True),
        ]
        assert {each[1] for each in listed[3:]} == {"Lab", "My link", "Ours", "My job", "Week 1, number 1"}
        assert own["used"] == sum(item["size"] for item in own["items"] if item["kind"] != "hand-in")
        assert (own["limit"], own["kinds"][0]["count"]) == (13 * MIB, 3)
        assert ada("GET", "storage?kind=file&offset=1&limit=1").json()["items"] == own["items"][1:2]

        whole = server.http.get("/api/v1/storage/all").json()
        assert [each["name"] for each in whole["people"]] == ["Ada", None]
        assert whole["used"] == sum(each["size"] for each in whole["people"])
        assert 0 < whole["disk"]["free"] < whole["disk"]["size"]
        assert server.http.get("/api/v1/storage").json()["items"][0]["name"] == "Week 1"
        seen = server.http.get(f"/api/v1/storage?person={ada.id}")
        assert "My job" in seen.text and not any(word in seen.text for word in ("Lab", ".pt", lab.key))
        for path in ("storage/all", f"storage?person={ada.id}"):
            assert problem(bob("GET", path)) == (403, "owner-only")
        assert Stranger(server)("GET", "storage").status_code == 401

        for item in own["items"]:
            path = f"storage/items/{item['id']}"
            assert problem(bob("DELETE", path)) == (404, "no-such-item")
            assert ada("DELETE", path).status_code == (204 if item["deletable"] else 409)
        assert [item["kind"] for item in ada("GET", "storage").json()["items"]] == ["hand-in"]
        gone = [f"shares/{share['id']}", f"jobs/{job['id']}", f"experiments/{experiment.id}"]
        assert [ada("GET", path).status_code for path in gone] == [404] * 3
        assert lab.own().status_code == 410
        lab.upload("more.pt", bytes(3 * MIB))


def test_an_upload_stops_when_others_have_taken_the_disk_down_to_its_reserve(connect, tmp_path, monkeypatch):
    disk, sent = SimpleNamespace(total=100 * MIB, free=20 * MIB), []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    files = Files(connect(), FileFolder(tmp_path), ProjectSettings())

    async def chunks(count, taken_by_others):
        for _ in range(count):
            yield sent.append(1) or bytes(MIB)
            disk.free -= MIB + taken_by_others

    asyncio.run(files.add("ada", "lab", "fits.pt", 6 * MIB, chunks(6, 0)))
    for size, others, total_sent in ((5, 0, 6), (4, MIB, 8)):
        with pytest.raises(StoreFull, match="disk is full"):
            asyncio.run(files.add("ada", "lab", "more.pt", size * MIB, chunks(size, others)))
        assert len(sent) == total_sent
    assert not list((tmp_path / "files/incoming").iterdir())
