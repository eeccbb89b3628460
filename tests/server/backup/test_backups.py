"""Backups of real stores, restored into both kinds of database."""

import asyncio
import contextlib
import io
import itertools
import json
import os
import resource
import signal
import stat
import subprocess
import threading
import zipfile

import pytest
from sqlalchemy import select
from tqdm import tqdm

import torchyard.app  # noqa: F401  (and with it every feature's tables)
from support.databases import LARGE, add_share
from support.jobs import noisy_training
from support.people import Stranger, make_link
from support.projects import Writer, sha256
from support.server import TORCHYARD, Server, checkout_environment, wait_until
from torchyard.backup import lock
from torchyard.backup.making import back_up
from torchyard.backup.restoring import restore
from torchyard.datasets.store import Datasets
from torchyard.db import StoreError, items, tables
from torchyard.db.database import Database
from torchyard.db.files import FileFolder
from torchyard.projects.bodies import RunSave
from torchyard.projects.files import Files
from torchyard.projects.kept_runs import KeptRuns
from torchyard.projects.settings import ProjectSettings
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares

run = asyncio.run
OTHERS = {
    "token": b"secret\n",
    "events.jsonl": b"{}\n",
    "datasets/d/0.bin": LARGE,
    "packages/added/é.json": b"",
}


def quiet(on_progress=lambda: None):
    progress = tqdm(file=io.StringIO())
    progress.update = lambda _: on_progress()
    return progress


def fill(data, url=None):
    async def chunks():
        yield LARGE

    data.mkdir(exist_ok=True)
    database = Database(url, data)
    add_share(Shares(database, ShareSettings()), LARGE, pinned=True)
    run(
        Files(database, FileFolder(data), ProjectSettings()).add(
            "ada", "lab", "model.pt", len(LARGE), chunks()
        )
    )
    runs, save = KeptRuns(database, ProjectSettings()), RunSave(sequence=1, summary="é\0", content="")
    run(runs.save("ada", "lab", "kept", save, b"\0lines"))
    run(runs.remove("ada", "lab", "deleted"))
    skipped = dict.fromkeys(["cache/CACHEDIR.TAG", "cache/x", "datasets/.draft-1/x", "files/incoming/x"], b"")
    for name, content in (OTHERS | skipped).items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)
    return database


def rows_of(database):
    return {name: set(run(database.rows(select(table)))) for name, table in tables.metadata.tables.items()}


def files_of(data):
    found = (path for path in data.rglob("*") if path.is_file() and ".sqlite" not in path.name)
    return {path.relative_to(data).as_posix(): path.read_bytes() for path in found}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backed-up")
    fill(folder / "data").close()
    back_up(folder / "backup.zip", folder / "data", None, None, quiet())
    return folder / "backup.zip"


@pytest.mark.parametrize("from_sqlite", [True, False])
def test_a_backup_is_one_moment_whatever_changes_meanwhile_and_fits_the_other_database(
    postgresql, tmp_path, from_sqlite
):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "old/backup.zip"
    source, target = [None, postgresql.new_database()][:: 1 if from_sqlite else -1]
    database = fill(old, source)
    then = rows_of(database)

    def delete_and_add():
        run(database.execute(tables.items.delete()))
        run(FileFolder(old).sweep(database))
        add_share(Shares(database, ShareSettings()))

    assert back_up(file, old, source, None, quiet(delete_and_add)) == []
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restore(file, new, target, quiet())
    assert files_of(new) == OTHERS | {f"files/{sha256(LARGE)[:2]}/{sha256(LARGE)}": LARGE}
    with contextlib.closing(Database(target, new)) as restored:
        assert rows_of(restored) == then
        assert run(KeptRuns(restored, ProjectSettings()).content("ada", "lab", "kept")) == b"\0lines"
        run(restored.execute(tables.items.delete()))
        assert restored.read_now(lambda each: items.totals_of(each, tables.EVERYONE)) == []

    back_up(old / "second.zip", old, source, None, quiet())
    assert "data/backup.zip" not in zipfile.ZipFile(old / "second.zip").namelist()
    if target:
        with pytest.raises(StoreError, match="database is not empty"):
            restore(file, tmp_path / "third", target, quiet())
        assert files_of(tmp_path / "third") == {}
    database.close()


def test_a_data_set_that_is_replaced_meanwhile_is_whole_and_a_log_elsewhere_is_taken(tmp_path):
    fill(data := tmp_path / "data").close()
    versions = itertools.count()

    def replace():
        with Datasets(data / "datasets").writing("d") as draft:
            version = str(next(versions))
            for name in "abc":
                (draft.folder / name).write_text(version)

    replace()
    (log := tmp_path / "log").write_text("line\n")
    back_up(tmp_path / "backup", data, None, log, quiet(replace))
    restore(tmp_path / "backup", tmp_path / "new", None, quiet())
    assert len({(tmp_path / "new/datasets/d" / name).read_text() for name in "abc"}) == 1
    assert [path.read_text() for path in tmp_path.glob("new/log-*/log")] == ["line\n"]


def rewritten(change):
    def rewrite(content):
        with zipfile.ZipFile(io.BytesIO(content)) as old:
            entries = {name: old.read(name) for name in old.namelist()}
        change(entries, manifest := json.loads(entries["manifest.json"]))
        with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            for name, entry in (entries | {"manifest.json": json.dumps(manifest)}).items():
                new.writestr(name, entry)
        return file.getvalue()

    return rewrite


def with_entry(name):
    def add(entries, manifest):
        entries[name], manifest["entries"][name] = b"", [0, sha256(b"")]

    return rewritten(add)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda content: b"SQLite format 3", "not a Torchyard backup"),
        (lambda content: content[:-100], "is truncated"),
        (lambda content: content.replace(LARGE[:9], bytes(9), 1), "damaged: database/blobs"),
        (
            rewritten(lambda entries, _: entries.update({"data/token": b"SECRET\n"})),
            "data/token does not match",
        ),
        (rewritten(lambda entries, _: entries.pop("data/token")), "damaged: 'data/token'"),
        (rewritten(lambda entries, _: entries.update({"torchyard-backup": "2"})), "newer Torchyard"),
        (rewritten(lambda _, manifest: manifest.update(revision="9999")), "newer Torchyard"),
        (with_entry("data/../outside"), "unsafe: its path 'data/../outside'"),
        (with_entry("data/torchyard.sqlite-wal"), "would replace"),
    ],
)
def test_a_bad_archive_is_refused_by_name_and_leaves_nothing(archive, tmp_path, spoil, complaint):
    (bad := tmp_path / "bad.zip").write_bytes(spoil(archive.read_bytes()))
    with pytest.raises(StoreError, match=complaint) as refusal:
        restore(bad, tmp_path / "new", None, quiet())
    assert str(bad) in str(refusal.value)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [bad]


def test_a_restore_that_fails_late_leaves_postgresql_empty_and_a_used_folder_is_refused(
    archive, postgresql, tmp_path
):
    spoil, url = (
        rewritten(lambda entries, _: entries.update({"data/token": b"SECRET\n"})),
        postgresql.new_database(),
    )
    (tmp_path / "bad.zip").write_bytes(spoil(archive.read_bytes()))
    with pytest.raises(StoreError, match="damaged"):
        restore(tmp_path / "bad.zip", new := tmp_path / "new", url, quiet())
    with lock.serving(new), pytest.raises(StoreError, match="is being served"):
        restore(archive, new, url, quiet())
    restore(archive, new, url, quiet())
    before = files_of(new)
    with pytest.raises(StoreError, match="is not empty"):
        restore(archive, new, None, quiet())
    assert files_of(new) == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_killed_restore_is_not_served_and_can_be_run_again(archive, tmp_path, command):
    new = tmp_path / "data-dir"
    if not (child := os.fork()):
        try:
            restore(archive, new, None, quiet(lambda: (new / "token").exists() and os._exit(9)))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert "was interrupted" in command("serve", "--port", 0, status=1).stderr
    assert "Restoring: 100%" in command("restore", archive).stderr
    assert files_of(new).items() > OTHERS.items()


def test_a_failed_backup_keeps_the_earlier_one_and_a_lost_file_is_named(tmp_path, command):
    assert "There is no store" in command("backup", "backup.zip", status=1).stderr
    fill(data := tmp_path / "data-dir").close()
    with pytest.raises(StoreError, match="not an earlier backup"):
        back_up(data / "token", data, None, None, quiet())
    FileFolder(data).path(sha256(LARGE)).unlink()
    assert f"{sha256(LARGE)} is missing" in command("backup", "backup.zip", status=3).stderr
    earlier = (tmp_path / "backup.zip").read_bytes()
    (tmp_path / "backup.zip.killed.partial").write_bytes(earlier[:999])

    done = subprocess.run(
        [*TORCHYARD, "backup", tmp_path / "backup.zip", "--data-dir", data],
        env=checkout_environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert [(path.name, path.read_bytes()) for path in tmp_path.glob("backup*")] == [("backup.zip", earlier)]


@pytest.mark.long
@pytest.mark.parametrize("from_sqlite", [True, False])
def test_a_class_goes_on_from_a_backup_made_while_it_saved_and_trained(
    postgresql, tmp_path, command, from_sqlite
):
    old, new = ["--data-dir", str(tmp_path / "old")], ["--data-dir", str(tmp_path / "new")]
    (new if from_sqlite else old).extend(["--database-url", postgresql.new_database()])
    limits = {"TORCHYARD_CHECKPOINT_SECONDS": "0.03", "TORCHYARD_SAVES_A_MINUTE": "1000000"}
    with Server(*old, **limits) as server:
        link = make_link(server)
        ada = Writer(server, student := Stranger(server).join(link, "Ada"))
        model, saved, done = ada.upload("model.pt", LARGE), [], threading.Event()

        def keep_saving():
            while not done.is_set():
                ada.save({"main.py": str(len(saved) + 1), "model.pt": model})
                saved.append(1)

        job = server.http.post("/api/v1/submit", json=noisy_training(10**6)).headers["location"]
        step = wait_until(lambda: server.http.get(job).json()["checkpoint_step"])
        (saving := threading.Thread(target=keep_saving)).start()
        try:
            acknowledged = wait_until(lambda: len(saved))
            assert "Backing up: 100%" in command("backup", "class.zip", *old).stderr
        finally:
            done.set()
            saving.join()
        assert "is being served" in command("restore", "class.zip", *old, status=1).stderr
        token = server.token
        server.stop(signal.SIGKILL)

    command("restore", "class.zip", *new)
    with Server(*new, **limits) as server:
        assert server.token == token
        ada = Writer(server, student, ada.key)
        assert acknowledged <= int(ada.read()["main.py"]) <= len(saved)
        assert ada.ask("GET", f"files/{model['sha256']}").content == LARGE
        assert Stranger(server).join(link, "Bob")("GET", "me").status_code == 200
        later = server.http.get(job, params={"after": 10**6}).json()["step"]
        assert later >= step
        wait_until(lambda: server.http.get(job, params={"after": 10**6}).json()["checkpoint_step"] > later)
