"""Files that lie on the server: how they come and go, what a script sees of them, and what cannot be kept."""

import filecmp
import random
import textwrap
import zipfile
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.people import Stranger, make_link
from support.projects import MIB, Writer, sha256
from support.scripts import PRELUDE, native
from support.server import Server

TRAINING = """
import os, sys
torch.set_num_threads(1)
model = nn.Sequential(nn.Linear({width}, {width}), nn.ReLU(), nn.Linear({width}, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
x = torch.randn(4, {width})
if os.path.exists("checkpoint.pt"):
    saved = torch.load("checkpoint.pt")
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
for step in range(2):
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    print(loss.item(), model[0].weight.double().sum().item())
if not os.path.exists("checkpoint.pt"):
    torch.save(dict(model=model.state_dict(), optimizer=optimizer.state_dict()), "checkpoint.pt")
    print("saved")
    while sys.platform == "emscripten":
        pass
"""

OPERATIONS = """
import hashlib, mmap, os, pathlib, shutil, tempfile, zipfile
import numpy as np
from safetensors.torch import load_file, save_file

with open("log.bin", "ab") as file:
    file.write(b"appended")
for line in range(200):
    with open("log.bin", "a") as file:
        print(line, file=file)
shutil.copy("log.bin", "copy.bin")
with open("copy.bin", "r+b") as file:
    file.seek(2**18 - 2)
    file.write(b"across")
    file.seek(-9, os.SEEK_END)
    print(file.read())
    file.truncate(5_000_001)
    file.seek(6_000_000)
    file.write(b"after a hole")
shutil.copy("copy.bin", "cut.bin")
os.truncate("cut.bin", 1000)

np.save("array.npy", np.arange(1_000_000, dtype="int64"))
print(np.load("array.npy", mmap_mode="r")[[0, 654_321, -1]].tolist())
mapped = np.load("array.npy", mmap_mode="r+")
with open("bystander.txt", "w") as file:
    mapped[5] = -1
    mapped.flush()
mapped[-1] = -2

with zipfile.ZipFile("both.zip", "w") as archive:
    archive.write("copy.bin")
with zipfile.ZipFile("both.zip", "a") as archive:
    archive.writestr(zipfile.ZipInfo("note"), "late")
with zipfile.ZipFile("both.zip") as archive:
    print(archive.testzip(), archive.read("note"), hashlib.sha256(archive.read("copy.bin")).hexdigest())
shutil.move("both.zip", tempfile.mkdtemp())

for scale in (1, 2):
    save_file({"w": torch.arange(1e6) * scale}, "next.tmp")
    os.replace("next.tmp", "weights.safetensors")
os.mkdir("a")
os.rename("weights.safetensors", "a/weights.safetensors")
os.rename("a", "b")
print(load_file("b/weights.safetensors")["w"][-1].item())
with tempfile.NamedTemporaryFile(delete=False) as file:
    file.write(b"from outside" * 300_000)
shutil.move(file.name, "moved.bin")
unclosed = open("unclosed.bin", "wb")
unclosed.write(b"open" * 1_000_000)
unclosed.flush()
"""

ATTEMPT = """
import contextlib, errno, os, torch, zipfile

@contextlib.contextmanager
def attempt():
    try:
        yield
        print("kept")
    except OSError as error:
        print(errno.errorcode[error.errno], error)
"""

BEYOND_LIMITS = """
with attempt():
    torch.save(torch.ones(6 * 2**20), "model.pt")
with attempt(), open("model.pt", "wb") as file:
    for _ in range(24):
        file.write(bytes(2**20))
with attempt(), open("model.pt", "r+b") as file:
    file.truncate(2**31 + 1)
with attempt():
    open("back\\\\slash", "w")
print(torch.load("model.pt").sum().item(), sorted(os.listdir()))

with zipfile.ZipFile("/tmp/set.zip", "w") as archive:
    for number in range(1200):
        archive.writestr(f"pictures/{number}.txt", str(number))
zipfile.ZipFile("/tmp/set.zip").extractall()
print(len(os.listdir("pictures")), open("pictures/7.txt").read())
with attempt():
    for number in range(1000):
        open(f"{number}.txt", "w").close()
for name in os.listdir():
    if name.endswith(".txt"):
        os.remove(name)
open("/tmp/scratch", "wb").write(bytes(30 * 2**20))
with attempt():
    os.replace("/tmp/scratch", "model.pt")
print(os.path.getsize("/tmp/scratch"), torch.load("model.pt").sum().item())
torch.save(torch.ones(6 * 2**20), "last.pt")
"""


def stored(server, person=None):
    """The hashes of the project that was saved last, by path."""
    reader = Writer(server, person)
    reader.key = reader.ask("GET", "projects").json()["projects"][0]["id"]
    return {file["path"]: file["sha256"] for file in reader.own().json()["files"]}


def hashes_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path.read_bytes()) for path in files}


def count_fetched(context):
    """Gives a list, which gains the size of each part of a large file that the browser asks for."""
    sizes = []

    def note(request):
        if request.method == "GET" and "/api/v1/files/" in request.url:
            sizes.append(float("inf"))
        elif "/files/read" in request.url:
            sizes.append(int(parse_qs(urlsplit(request.url).query)["count"][0]))

    context.on("request", note)
    return sizes


def choose_files(tab, *paths):
    tab.page.get_by_test_id("open-files").set_input_files(paths)


@pytest.mark.long
@pytest.mark.parametrize(("width", "jspi"), [(2600, False), (8100, True)], ids=["51 MB", "500 MB"])
def test_training_resumes_from_a_checkpoint_in_another_browser_after_a_restart(
    new_profile, tmp_path, width, jspi
):
    source = TRAINING.format(width=width)
    (tmp_path / "native").mkdir()
    first, second = (native(source, tmp_path / "native").lines for _ in range(2))
    data = {"TORCHYARD_DATA_DIR": str(tmp_path / "data")}

    with Server(**data) as server:
        ann = Stranger(server).join(make_link(server), "Ann")
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={ann.token}")
        tab.start(PRELUDE + source)
        tab.wait_for_output("saved")
        printed = tab.output.splitlines()
        tab.page.context.close()
        assert printed == first

    with Server(**data) as server:
        elsewhere = new_profile(jspi=jspi)
        fetched = count_fetched(elsewhere)
        tab = Tab(elsewhere, f"{server.url}/examples/curve_fit#token={ann.token}")
        tab.choose("main.py")
        expect(tab.editor).to_contain_text("checkpoint.pt")
        assert not fetched
        assert tab.run().splitlines() == second
        assert 0 < sum(fetched) < MIB  # its pickle: the engine reads the tensors on the server


@pytest.mark.long
def test_a_script_uses_stored_files_as_any_others_and_fetches_only_what_it_reads(tab, server, tmp_path):
    (tmp_path / "log.bin").write_bytes(random.Random(0).randbytes(9 * MIB))
    (tmp_path / "main.py").write_text(
        "import os\nprint(os.path.getsize('log.bin'), open('log.bin', 'rb').read(8))"
    )
    fetched = count_fetched(tab.page.context)
    choose_files(tab, *tmp_path.iterdir())
    assert tab.run().strip() == f"{9 * MIB} {(tmp_path / 'log.bin').read_bytes()[:8]}"
    assert fetched == [MIB / 4]

    tab.drop({"main.py": PRELUDE + OPERATIONS})
    expect(tab.editor).to_contain_text("hashlib")
    assert tab.run().splitlines() == native(OPERATIONS, tmp_path).lines
    tab.wait_until_saved()
    assert stored(server) == hashes_in(tmp_path) | {"main.py": sha256(PRELUDE + OPERATIONS)}

    overwriting = """
        import time
        with open("copy.bin", "wb") as file:
            file.write(bytes(3_000_000))
            time.sleep(3.5)
            print("half")
            time.sleep(100)
    """
    tab.drop({"main.py": textwrap.dedent(overwriting)})
    expect(tab.editor).to_contain_text("half")
    tab.start()
    tab.wait_for_output("half")
    tab.stop()
    assert "copy.bin was being written when the run was stopped" in tab.output
    tab.wait_until_saved()
    assert stored(server)["copy.bin"] == hashes_in(tmp_path)["copy.bin"]


@pytest.mark.long
def test_a_write_that_cannot_be_kept_raises_at_its_line_and_spares_the_earlier_file(new_profile, tmp_path):
    variables = {"TORCHYARD_DATA_DIR": str(tmp_path), "TORCHYARD_PERSON_STORE_MIB": "20"}
    with Server("--public", **variables) as server:
        ann = Stranger(server).join(make_link(server), "Ann")
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={ann.token}")
        source = f'{ATTEMPT}torch.save(torch.ones(10**6), "model.pt"){BEYOND_LIMITS}'.lstrip()
        lines = tab.run(source, ending="failed").splitlines()
        for line in (*lines[:2], lines[8]):
            assert line.startswith("ENOSPC") and "model.pt cannot be kept" in line
            assert "TORCHYARD_PERSON_STORE_MIB" in line and "/tmp" in line
        assert lines[2].startswith("EFBIG") and "up to 2 GB" in lines[2]
        assert lines[3].startswith("EINVAL") and "no backslash" in lines[3]
        assert lines[4] == "1000000.0 ['main.py', 'model.pt']"
        assert "unpacked or cached in pictures/ lasts only for this run" in lines[5]
        assert lines[6] == "1200 7"
        assert lines[7].startswith("ENOSPC") and "998.txt cannot be kept. That is too many files" in lines[7]
        assert lines[9] == f"{30 * MIB} 1000000.0"
        assert f"line {len(source.splitlines())}" in lines[11]
        assert lines[-1].startswith("OSError") and "last.pt cannot be kept" in lines[-1]
        tab.wait_until_saved()
        assert sorted(stored(server, ann)) == ["main.py", "model.pt"]

        visitor = Tab(new_profile(), f"{server.url}/examples/curve_fit")
        writes = """
for name, megabytes in [("a", 45), ("a", 51), ("b", 45), ("c", 45)]:
    with attempt(), open(name, "wb") as file:
        file.write(bytes(megabytes * 2**20))
"""
        lines = visitor.run(ATTEMPT + writes).splitlines()
        assert lines[0] == lines[2] == "kept"
        assert "kept in the browser, a file can be up to 50 MB" in lines[1]
        assert "can come to 100 MB" in lines[3]
        sizes = {name: len(content) for name, content in visitor.export().items() if name != "main.py"}
        assert sizes == {"a": 45 * MIB, "b": 45 * MIB}


@pytest.mark.long
def test_small_writes_raise_while_the_server_refuses_the_projects_saves(new_profile, tmp_path):
    source = """
import itertools, os, pathlib, time
try:
    for number in itertools.count():
        pathlib.Path(f"{number}.bin").write_bytes(os.urandom(2**20 if number < 6 else 1))
        time.sleep(0.2)
except OSError as error:
    print(error)
"""
    with Server(TORCHYARD_DATA_DIR=str(tmp_path), TORCHYARD_PERSON_STORE_MIB="3") as server:
        ann = Stranger(server).join(make_link(server), "Ann")
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={ann.token}")
        assert ".bin cannot be kept. You have no room" in tab.run(source)


def test_a_script_that_names_the_hash_of_another_projects_file_does_not_get_it(tab, server):
    secret = Writer(server).upload("secret.bin", b"secret" * MIB)
    tab.start(f"""
        import json, time, sys
        script = next(each for each in __import__("gc").get_objects() if type(each).__name__ == "Script")
        script.send(dict(type="keep", number=1, removed=[], written=[dict(path="stolen", content={secret})]))
        from torchyard_client.transport.session import session
        post = session.services.server.post
        print(post("files/answer?number=1"), post("files/read?start=0&count=6&sha256={secret["sha256"]}")[0])
    """)
    output = tab.wait_for_end()
    assert "neither written that file nor been given it" in output and output.strip().endswith("403")
    assert list(tab.export()) == ["main.py"]


@pytest.mark.long
def test_large_files_are_brought_in_shown_renamed_downloaded_zipped_and_shared(quiet_tab, server, tmp_path):
    tab = quiet_tab
    (tmp_path / "big.bin").write_bytes(random.Random(1).randbytes(MIB) * 55)
    text = b"a line of text\n" * 200_000
    notebook = f'{{"cells": [{{"cell_type": "code", "source": "answer = 42"}}], "pad": "{"x" * 3 * MIB}"}}'
    with zipfile.ZipFile(tmp_path / "lab.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("main.py", "# large files")
        archive.writestr("long.txt", text)
        archive.writestr("long.ipynb", notebook)
        archive.write(tmp_path / "big.bin", "big.bin", zipfile.ZIP_STORED)
    choose_files(tab, tmp_path / "lab.zip")
    expect(tab.name).to_have_text("lab")
    tab.show_files()
    tab.row("long.txt").click()
    expect(tab.page.get_by_test_id("preview")).to_contain_text("a line of text")
    tab.row("long.ipynb").click()
    expect(tab.page.get_by_text("answer = 42")).to_be_visible()
    tab.row("big.bin").press("F2")
    tab.page.keyboard.press("ControlOrMeta+a")
    tab.page.keyboard.type("out/model.pt\n")
    with tab.page.expect_download() as download:
        tab.pick("Actions for out/model.pt", "Download")
    assert download.value.suggested_filename == "model.pt"
    assert filecmp.cmp(download.value.path(), tmp_path / "big.bin", shallow=False)
    assert {path: sha256(content) for path, content in tab.export().items()} == {
        "main.py": sha256("# large files"),
        "long.txt": sha256(text),
        "long.ipynb": sha256(notebook),
        "out/model.pt": sha256((tmp_path / "big.bin").read_bytes()),
    }

    tab.page.get_by_role("button", name="Share").click()
    expect(tab.dialog.get_by_text("cannot be sent: out/model.pt")).to_be_visible()
    with tab.page.expect_response("**/api/v1/shares") as made:
        tab.dialog.get_by_role("button", name="Store and make a link").click()
    shared = server.http.get(f"/api/v1/shares/{made.value.json()['id']}").json()["files"]
    assert sorted(shared) == ["long.ipynb", "long.txt", "main.py"]
    tab.page.keyboard.press("Escape")

    tab.page.context.set_offline(True)
    assert list(tab.export()) == ["main.py"]
    expect(tab.notice("The zip lacks what lies on the server")).to_contain_text("out/model.pt")
