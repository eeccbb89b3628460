"""Files that an engine reads from the server's copy, or from the script's own disk."""

import contextlib
import hashlib
import os
import subprocess
import sys

import pytest

from support import stored
from support.clusters import RayCluster
from support.downloading import Script, run
from support.libraries import without_libraries
from support.origin import COMMIT, Origin
from support.people import Stranger, make_link
from support.projects import Writer
from support.scripts import yard
from support.server import Server
from support.stored import DIGEST, MB, MODELS, counted, shown, state
from torchyard.wire import unpacked

FROM_THE_HUB = """
from huggingface_hub import hf_hub_download
path = hf_hub_download("org/net", "model.safetensors")
print(os.path.isfile(path), os.path.getsize(path))
show("hub", load_file(path))
with safe_open(path, "pt") as file:
    show("slice", {"big": file.get_slice("big")[5:9]})
"""
CHANGES = """
first = load_file(path)
with safe_open(path, "pt") as opened:
    before = opened.get_tensor("flags").tolist()
    with open(path, "r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\\0")
    print(before, opened.get_tensor("flags").tolist(), load_file(path)["flags"].tolist(), first["flags"].tolist())
"""
CHANGED = "[True, False, True] [True, False, False] [True, False, False] [True, False, True]"


@pytest.fixture(scope="module")
def origin():
    with Origin() as origin:
        origin.files = stored.add_checkpoints(origin)
        yield origin


@pytest.fixture(scope="module")
def school(origin, tmp_path_factory):
    with Server(TORCHYARD_DATA_DIR=str(tmp_path_factory.mktemp("school")), **origin.variables) as server:
        yield server


@contextlib.contextmanager
def connected(server, folder):
    """`counted`, after the first run, which fetches PyTorch's sources."""
    with counted(server) as (link, moved):
        run(folder, "", "--server", link)
        assert moved() < 3 * MB
        yield link, moved


def from_the_hub(origin):
    size = len(origin.files["model.safetensors"])
    return [f"True {size}", shown("hub", state()), shown("slice", {"big": state()["big"][5:9]})]


def weights_in(folder):
    """Whatever a native tool could take for one of the checkpoints."""
    return [
        path
        for path in folder.rglob("*")
        if path.suffix in (".pth", ".safetensors") or "blobs" in path.parts[:-1]
    ]


def test_with_a_server_weights_neither_pass_through_nor_leave_a_false_file(school, origin, tmp_path):
    source, printed = stored.from_torch_hub(origin.files)
    native = "import subprocess, sys; subprocess.run([sys.executable, '-Sc', f'import os; print(os.path.exists({path!r}))'])"
    with connected(school, tmp_path) as (link, moved):
        lines = run(
            tmp_path,
            DIGEST + source + FROM_THE_HUB + "print(end='', flush=True)\n" + native,
            "--server",
            link,
        )
        assert lines == [*printed, *from_the_hub(origin), "False"]
        assert moved() < 5 * MB
    assert not weights_in(tmp_path)


@pytest.mark.long
def test_with_a_server_a_file_that_is_used_in_any_other_way_is_real(school, origin, tmp_path):
    content, blobs = origin.files["model.safetensors"], tmp_path / "HF_HOME/hub/models--org--net/blobs"
    reading = f"""
print(hashlib.sha256(open(path, "rb").read()).hexdigest())
shutil.copy(path, "copy.safetensors")
torch.hub.load_state_dict_from_url("https://{MODELS}/legacy.pth", progress=False)
shutil.move(f"{{torch.hub.get_dir()}}/checkpoints/legacy.pth", "moved.pth")
"""
    lines = run(tmp_path, DIGEST + FROM_THE_HUB + reading, "--server", school.link)
    assert lines == [*from_the_hub(origin), hashlib.sha256(content).hexdigest()]
    assert (tmp_path / "copy.safetensors").read_bytes() == next(blobs.iterdir()).read_bytes() == content
    assert (tmp_path / "moved.pth").read_bytes() == origin.files["legacy.pth"]

    with connected(school, tmp_path) as (link, moved):
        # The cache now has the real file, as after a native run.
        assert run(tmp_path, DIGEST + FROM_THE_HUB, "--server", link) == from_the_hub(origin)
        assert moved() < 5 * MB
    assert run(tmp_path, DIGEST + FROM_THE_HUB + CHANGES, "--server", school.link)[-1] == CHANGED
    elsewhere = {"HF_HOME": str(tmp_path / "other")}
    assert run(tmp_path, DIGEST + FROM_THE_HUB + CHANGES, "--server", school.link, **elsewhere)[-1] == CHANGED


@pytest.mark.long
def test_a_run_that_is_killed_leaves_nothing_that_the_native_hub_would_take(school, origin, tmp_path):
    run(tmp_path, DIGEST + FROM_THE_HUB + "os._exit(0)", "--server", school.link)
    assert [path.exists() for path in weights_in(tmp_path)] == [False, False]
    # The mirror's own redirect would lead off this machine.
    content = origin.files["model.safetensors"]
    headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
    origin.pages["/org/net/resolve/main/model.safetensors"] = 200, headers, content
    source = "from huggingface_hub import hf_hub_download as get; get('org/net', 'model.safetensors')"
    variables = {"HF_HOME": str(tmp_path / "HF_HOME"), "HF_ENDPOINT": origin.url, "no_proxy": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", source], env=os.environ | variables, check=True)
    assert [path.read_bytes() == content for path in weights_in(tmp_path)] == [True, True]


@pytest.mark.long
def test_an_engine_beside_the_script_reads_its_files_itself(origin, tmp_path):
    source, printed = stored.from_torch_hub(origin.files)
    own = f"""
path, _ = urllib.request.urlretrieve("https://{MODELS}/model.safetensors", "own.safetensors")
{CHANGES}
show("kept", load_file("HF_HOME/hub/models--org--net/snapshots/{COMMIT}/model.safetensors") | {{"big": first["big"]}})
print(torch.yard.stats()["bytes_sent"] < 10**6)
"""
    writing = 'load_file(path)["big"].zero_()\n'
    lines = run(tmp_path, DIGEST + source + FROM_THE_HUB + writing + own, **origin.variables)
    assert lines == [*printed, *from_the_hub(origin), CHANGED, shown("kept", state()), "True"]
    assert (tmp_path / "TORCH_HOME/hub/checkpoints/legacy.pth").read_bytes() == origin.files["legacy.pth"]


@pytest.mark.long
def test_an_engine_without_numpy_reads_a_checkpoint():
    source = """
        from torchyard_client.downloads import saving
        from torchyard_client.terminal.disks import SharedDisk
        saving.disk = SharedDisk(None)
        torch.save(saved := [torch.rand(10**6), torch.zeros(0)], "saved.pt")
        print(list(map(torch.equal, torch.load("saved.pt"), saved)), torch.yard.stats()["bytes_sent"] < 10**6)
    """
    assert yard(source, before=without_libraries).lines == ["[True, True] True"]


@pytest.mark.long
def test_an_engine_on_a_cluster_is_sent_the_bytes_and_replicas_still_work(origin, tmp_path):
    training = """
model = torch.nn.DataParallel(torch.nn.Linear(201, 2), [0, 1])
print(model(load_file(path)["w0"]).shape)
show("again", load_file(path))
"""
    with (
        RayCluster(head_cpus=1) as cluster,
        Server(
            "--ray", cluster.address, TORCHYARD_DATA_DIR=str(tmp_path / "data"), **origin.variables
        ) as server,
        connected(server, tmp_path) as (link, moved),
    ):
        lines = run(tmp_path, DIGEST + FROM_THE_HUB + training, "--server", link)
        assert lines == [*from_the_hub(origin), "torch.Size([250, 2])", shown("again", state())]
        assert moved() < 5 * MB


def test_a_hash_opens_nothing_and_a_range_is_checked(school, origin, tmp_path):
    url, content = f"https://{MODELS}/legacy.pth", origin.files["legacy.pth"]
    ada, bo = (Stranger(school).join(make_link(school), name) for name in ("Ada", "Bo"))
    hers, his = Script(school, ada), Script(school, bo)
    hers.permit("download.pytorch.org")
    cached = hers.ask(url)["sha256"]
    assert hers.post(f"keep/{cached}").json() is True
    writer = Writer(school, ada)
    writer.save({"main.py": "", "big.bin": (private := writer.upload("big.bin", bytes(3 * 2**20)))})
    assert his.post(f"keep/{cached}").json() is False
    assert his.post(f"files/{cached}?start=0&count=1").status_code == 404
    for store, sha256 in (("cache", cached), ("project", private["sha256"]), ("disk", cached)):
        assert his.post(f"unpack/{sha256}?store={store}&kind=zip").status_code == 403

    (tmp_path / "note").write_text("on the server's machine")
    source = f"""
import torch
from torchyard_client.core.dispatch import query
from torchyard_client.downloads.client import downloads
def attempt(*place):
    try:
        print(query("read_stored", *place, device="cpu").tolist())
    except (OSError, ValueError, EOFError) as error:
        print(error)
names = {cached!r}, "0" * 64, {private["sha256"]!r}, {str(tmp_path / "note")!r}
for place in zip(["cache", "cache", "project", "disk"], names):
    attempt(*place, 0, 2)
downloads.source.keep(downloads.look_up({url!r}).sha256)
for start, count in [(0, 2), (-1, 2), ({len(content)} - 1, 2)]:
    attempt("cache", {cached!r}, start, count)
"""
    assert run(tmp_path, source, "--server", school.link) == [
        *["A script can read only the downloads that it has asked for."] * 2,
        "A script can read only the files of its own project.",
        "This engine reads no files from the store 'disk'",
        str(list(content[:2])),
        "2 bytes from -1 are no part of a file",
        f"The file ends before byte {len(content) + 1:,}",
    ]


def test_a_mirrors_bare_answer_to_a_get_does_not_hide_the_commit_from_a_later_head(school, origin):
    script = Script(school, Stranger(school).join(make_link(school), "Di"))
    script.permit("huggingface.co")
    place = f"huggingface.co/org/bare/resolve/{COMMIT}/config.json"
    origin.pages[f"/{place}"] = 200, {"X-Repo-Commit": COMMIT}, b"{}"
    script.ask(f"https://{place}", "HEAD")
    origin.pages[f"/{place}"] = b"{}"
    script.ask(f"https://{place}")
    assert script.ask(f"https://{place}", "HEAD")["headers"]["x-repo-commit"] == COMMIT


def unpack(script, origin, name, content, kind):
    origin.pages[f"/{MODELS}/{name}"] = content
    sha256 = script.ask(f"https://{MODELS}/{name}")["sha256"]
    assert script.post(f"keep/{sha256}").json()
    while (answer := script.post(f"unpack/{sha256}?store=cache&kind={kind}").json())["state"] == "unpacking":
        pass
    if answer["state"] == "ready":
        return script.post(f"files/{answer['sha256']}?start=0&count={answer['size']}").content
    return None


def test_an_archive_is_unpacked_unless_it_is_damaged(school, origin):
    script, files = Script(school, Stranger(school).join(make_link(school), "Cy")), stored.pictures(5, 8)
    script.permit("download.pytorch.org")
    files["../outside.png"] = b"no picture"
    for kind in ("zip", "xz"):
        archive, family = stored.archive_of(files, kind), "zip" if kind == "zip" else "tar"
        whole = unpack(script, origin, kind, archive, family)
        index = unpacked.read_index(
            lambda start, count, whole=whole: whole[start : start + count], len(whole)
        )
        assert [whole[start : start + size] for _, start, size in index.members] == list(files.values())
        assert [shape for _, _, *shape in index.pictures] == [[8 + n % 4, 8 + n % 3] for n in range(5)]
        assert unpack(script, origin, f"cut.{kind}", archive[:-40], family) is None


@pytest.mark.long
def test_the_cache_keeps_a_file_in_use_and_refuses_a_bomb(origin, tmp_path):
    with Server(
        TORCHYARD_DATA_DIR=str(tmp_path), TORCHYARD_DOWNLOAD_CACHE_MIB="12", **origin.variables
    ) as server:
        owner = Stranger(server, Authorization=f"Bearer {server.token}")
        script = Script(server, owner)
        script.permit("download.pytorch.org")
        assert (
            unpack(script, origin, "bomb", stored.archive_of({"zeros": bytes(2**25)}, "zip"), "zip") is None
        )
        found = script.ask(f"https://{MODELS}/legacy.pth")
        assert script.post(f"keep/{found['sha256']}").json()
        script.post(f"files/{found['sha256']}?start={found['size'] - 1}&count=1")
        assert "files that are in use" in script.ask(f"https://{MODELS}/model.safetensors")["detail"]
        owner("DELETE", script.path)
        script = Script(server, owner)
        script.permit("download.pytorch.org")
        assert script.ask(f"https://{MODELS}/model.safetensors")["state"] == "ready"
