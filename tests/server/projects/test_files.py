"""Large files: streamed, kept by their hash, and removed from the disk only when nobody has them."""

import asyncio
import errno
import os
import random
import socket

import pytest
from sqlalchemy import insert

from support.people import Stranger, make_link, problem
from support.projects import MIB, Writer, sha256
from support.server import Server, wait_until
from torchyard.db import StoreFull, tables
from torchyard.db.database import Database
from torchyard.db.files import FileFolder
from torchyard.projects.files import Files
from torchyard.projects.settings import ProjectSettings


def checkpoint(seed):
    return random.Random(seed).randbytes(3 * MIB)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    limits = {"TORCHYARD_PERSON_STORE_MIB": "10", "TORCHYARD_HISTORY_FILES_MIB": "13"}
    with Server(TORCHYARD_DATA_DIR=str(folder), **limits) as server:
        server.on_disk = lambda: {path.name for path in folder.glob("files/*/*")}
        yield server


def test_a_file_is_read_by_ranges_and_goes_with_its_last_project(small):
    first, second, content = Writer(small), Writer(small), checkpoint("ranges")
    file = first.upload("model.pt", content)
    assert file == {"sha256": sha256(content), "size": len(content)}
    first.save({"model.pt": file})
    second.save({"copy.pt": file})
    address = f"files/{file['sha256']}"
    part = first.ask("GET", address, headers={"Range": "bytes=5-9"})
    assert (part.status_code, part.content) == (206, content[5:10])
    assert problem(first.ask("DELETE", address)) == (409, "in-use")

    first.own("DELETE")
    assert second.ask("GET", address).content == content
    second.own("DELETE")
    assert problem(second.ask("GET", address)) == (404, "no-such-file")
    wait_until(lambda: file["sha256"] not in small.on_disk())


def test_the_history_keeps_the_last_checkpoints_and_a_whole_deleted_folder(small):
    writer = Writer(small)

    def kept(version):
        return [file["kept"] for file in writer.own(path=f"/versions/{version}").json()["files"]]

    for epoch in range(6):
        writer.save({"model.pt": writer.upload("model.pt", checkpoint(epoch))})
    assert [kept(version) for version in range(1, 7)] == [[False]] * 2 + [[True]] * 4
    folder = {f"runs/{name}.pt": writer.upload(f"runs/{name}.pt", checkpoint(name)) for name in "abcde"}
    writer.save(folder)
    writer.save({})
    assert (kept(6), kept(7)) == ([False], [True] * 5)
    writer.save(folder)
    writer.own("DELETE")


def test_a_full_quota_refuses_a_file_until_room_is_made(small):
    writer = Writer(small, Stranger(small).join(make_link(small), "Ann"))
    for epoch in range(3):
        writer.save({"model.pt": (last := writer.upload("model.pt", checkpoint(f"quota {epoch}")))})
    assert problem(writer.try_to_upload("model.pt", checkpoint("over"))) == (507, "store-full")
    writer.save({"main.py": "goes on", "model.pt": last})
    writer.own("DELETE", "/versions")
    writer.upload("model.pt", checkpoint("over"))


def test_bad_uploads_are_refused_before_they_are_read(small):
    writer = Writer(small)
    assert problem(writer.try_to_upload("../x", checkpoint(0))) == (422, "invalid-request")
    assert problem(writer.try_to_upload("x", b"small")) == (422, "invalid-request")
    assert problem(writer.try_to_upload("x", iter([b"no length"]))) == (411, "length-required")

    def begin(size):
        connection = socket.create_connection(("127.0.0.1", small.port))
        head = f"Host: localhost\r\nAuthorization: Bearer {small.token}\r\nContent-Length: {size}"
        connection.sendall(f"POST /api/v1/files?project=p&path=x HTTP/1.1\r\n{head}\r\n\r\nsome".encode())
        return connection

    with begin(2**31 + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with begin(3 * MIB):
        wait_until(lambda: any(name.startswith("tmp") for name in small.on_disk()))
    wait_until(lambda: not any(name.startswith("tmp") for name in small.on_disk()))


def test_the_sweep_spares_what_is_held_shared_or_of_another_database(connect, tmp_path, monkeypatch):
    database, folder, content = connect(), FileFolder(tmp_path), checkpoint(0)
    files = Files(database, folder, ProjectSettings())

    async def chunks():
        yield content

    async def play():
        for person in ("ann", "dan"):
            path = folder.path((await files.add(person, "key", "model.pt", len(content), chunks())).sha256)
        await files.remove("ann", path.name)
        await folder.sweep(database)
        await folder.sweep(another := Database(None, tmp_path / "another"))
        another.close()
        await files.remove("dan", path.name)
        with folder.held():
            await folder.sweep(database)
        assert path.read_bytes() == content
        await folder.sweep(database)
        assert not path.exists()

        def full(_):
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(StoreFull, match="disk is full"):
            await files.add("ann", "key", "model.pt", len(content), chunks())
        assert not list(tmp_path.glob("files/*/*"))

    asyncio.run(play())


def test_a_file_whose_write_never_commits_is_swept_unless_it_was_there_before(connect, tmp_path, monkeypatch):
    database, another, folder = connect(), Database(None, tmp_path / "another"), FileFolder(tmp_path)

    async def add(database, seed):
        async def chunks():
            yield checkpoint(seed)

        return await Files(database, folder, ProjectSettings()).add("ann", "key", "a.pt", 3 * MIB, chunks())

    def killed(_):
        raise RuntimeError("just after the rename")

    async def play():
        theirs = await add(another, "theirs")
        monkeypatch.setattr("torchyard.db.files.sync_folder", killed)
        for seed in ("theirs", "new"):
            with pytest.raises(RuntimeError):
                await add(database, seed)
        assert len(list(tmp_path.glob("files/*/*"))) == 2
        await folder.sweep(database)
        assert [path.name for path in tmp_path.glob("files/*/*")] == [theirs.sha256]

    asyncio.run(play())
    another.close()


def test_the_sweeps_write_takes_as_many_steps_among_many_files_as_among_few(tmp_path, monkeypatch):
    database, steps = Database(None, tmp_path), []

    async def counting(work):
        def counted(connection):
            connection.connection.set_progress_handler(lambda: steps.append(1), 1)
            work(connection)
            connection.connection.set_progress_handler(None, 1)

        database.write_now(counted)

    def cost(numbers):
        def fill(connection):
            rows = [{"id": str(n), "sha256": f"{n:064}", "person": "ada", "size": 1} for n in numbers]
            connection.execute(insert(tables.items).values(kind="file", created=0), rows)
            connection.execute(insert(tables.files), rows)
            connection.execute(insert(tables.hashes), [*rows, {"sha256": "f" * 64}])

        database.write_now(fill)
        steps.clear()
        asyncio.run(FileFolder(tmp_path).sweep(database))
        return len(steps)

    monkeypatch.setattr(database, "write", counting)
    few = cost(range(2))
    assert 0 < cost(range(2, 500)) < 1.1 * few
    database.close()
