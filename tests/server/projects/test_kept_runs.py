"""A project's kept runs on the server."""

import asyncio
import base64

import pytest

from support.people import Stranger, make_link, problem
from support.projects import MIB, Writer
from support.server import Server
from torchyard.db import StoreFull, items
from torchyard.projects import kept_runs
from torchyard.projects.bodies import RunEdit, RunSave
from torchyard.projects.problems import RunDeleted
from torchyard.projects.settings import ProjectSettings


def put(writer, run, content=b"lines", sequence=1, **fields):
    body = {"sequence": sequence, "summary": "é\0", "content": base64.b64encode(content).decode(), **fields}
    return writer.own("PUT", f"/runs/{run}", json=body)


def listed(writer):
    answer = writer.own(path="/runs").json()
    return {run.pop("id"): run for run in answer["runs"]}, answer["deleted"]


def test_a_run_is_its_persons_and_goes_from_an_example_to_a_project_and_with_that(server):
    ann = Stranger(server).join(make_link(server), "Ann")
    example, project = Writer(server, ann, "example.lab"), Writer(server, ann)
    assert put(example, "a", b"\0first", name="first").status_code == 204
    example.own("PATCH", "/runs/a", json={"name": "good", "tick": False})
    put(example, "a", b"\0newest", 3, name="first")
    put(example, "a", b"late", 2)
    run = {"sequence": 3, "name": "good", "tick": False, "summary": "é\0"}
    assert listed(example) == ({"a": run}, [])
    owner = Writer(server, key=example.key)
    assert problem(owner.own(path="/runs/a", params={"person": ann.id})) == (404, "no-such-kept-run")

    example.own("PATCH", "/runs/a", json={"project": project.key})
    assert (listed(example), listed(project)) == (({}, ["a"]), ({"a": run}, []))
    assert problem(put(example, "a", sequence=4)) == (410, "run-deleted")
    assert project.own(path="/runs/a").content == b"\0newest"
    assert problem(put(project, "b", summary="x" * MIB)) == (422, "invalid-request")

    project.save({"main.py": ""})
    (item,) = ann("GET", "storage?kind=run").json()["items"]
    assert (item["name"], item["note"], item["size"]) == ("good", "Of “Lab”", items.ROW_BYTES + 3 + 7)
    assert "good" not in server.http.get(f"/api/v1/storage?person={ann.id}").text
    put(project, "b")
    ann("DELETE", f"storage/items/{item['id']}")
    assert listed(project)[1] == ["a"]
    project.own("DELETE")
    assert problem(put(project, "c")) == problem(project.own(path="/runs")) == (410, "project-deleted")
    assert ann("GET", "storage").json()["used"] == 0


@pytest.mark.long
def test_a_full_quota_refuses_a_run_drops_none_and_still_saves_code():
    with Server(TORCHYARD_PERSON_STORE_MIB="4") as server:
        writer = Writer(server, Stranger(server).join(make_link(server), "Ann"))
        put(writer, "a", bytes(3 * MIB))
        assert problem(put(writer, "b", bytes(MIB))) == (507, "store-full")
        assert problem(put(writer, "a", bytes(4 * MIB), 2)) == (507, "store-full")
        assert problem(put(writer, "b", bytes(33 * MIB))) == (413, "too-large")
        assert {id: run["sequence"] for id, run in listed(writer)[0].items()} == {"a": 1}
        assert writer.own(path="/runs/a").content == bytes(3 * MIB)
        writer.save({"main.py": "#" * MIB})


def test_runs_and_remembered_deletions_are_bounded(connect, monkeypatch):
    monkeypatch.setattr(kept_runs, "RUNS_A_PROJECT", 2)
    monkeypatch.setattr(kept_runs, "_DELETIONS_A_PERSON", 2)
    runs, save = (
        kept_runs.KeptRuns(connect(), ProjectSettings()),
        RunSave(sequence=1, summary="\0", content=""),
    )

    async def play():
        for key, run in ("pa", "pb", "qa", "qc"):
            await runs.save("owner", key, run, save, b"lines")
        with pytest.raises(StoreFull, match="up to 2 runs"):
            await runs.edit("owner", "q", "c", RunEdit(project="p"))
        await runs.edit("owner", "q", "a", RunEdit(project="p"))  # which has it already
        for run in "xyz":
            await runs.remove("owner", "q", run)
        with pytest.raises(RunDeleted):
            await runs.save("owner", "q", "z", save, b"")
        rows, deleted = await runs.listing("owner", "q")
        assert ([row.run for row in rows], sorted(deleted)) == (["c"], ["y", "z"])

    asyncio.run(play())
