"""Weights and archives of pictures, which the engine reads from the server's copies."""

import hashlib

import pytest

from browser.downloads.test_downloads import INSTALL, libraries
from browser.tab import Tab
from support import stored
from support.libraries import COMMON
from support.origin import Origin
from support.projects import Writer
from support.scripts import native
from support.server import Server
from support.stored import DIGEST, MB, MODELS, counted, shown, state
from torchyard.wire.safe_format import header_for

pytestmark = pytest.mark.long

SUMMARY = """
from torch.utils.data import DataLoader
from torchvision import datasets, transforms as T
def summary(root):
    torch.manual_seed(0)
    steps = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ToTensor()])
    folder = datasets.ImageFolder(root, steps)
    images, labels = next(iter(DataLoader(folder, 40, shuffle=True)))
    whole = [T.PILToTensor()(datasets.ImageFolder(root)[n][0]) for n in (0, 1, -1)]
    weighed = lambda t: ((t.double() * 255).round().flatten() * torch.arange(t.numel())).sum().item()
    sums = [(list(t.shape), weighed(t)) for t in (images, *whole)]
    print(folder.classes, len(folder), labels.tolist(), sums)
"""


@pytest.fixture(scope="module")
def origin():
    with Origin() as origin:
        origin.files = stored.add_checkpoints(origin)
        yield origin


@pytest.fixture(scope="module")
def school(origin, tmp_path_factory):
    with Server(TORCHYARD_DATA_DIR=str(tmp_path_factory.mktemp("school")), **origin.variables) as server:
        yield server


@pytest.fixture(scope="module")
def shared_page(chromium, school):
    with counted(school) as (link, moved), chromium.new_context() as context:
        tab = Tab(context, link.replace("/#", "/examples/curve_fit#"))
        tab.run("import torchvision")
        yield tab, moved


@pytest.fixture
def page(shared_page):
    """A tab whose Python has been fetched, and the count of its bytes."""
    tab, moved = shared_page
    moved()
    yield tab, moved
    assert not tab.errors


def kept(server):
    reader = Writer(server)
    project = reader.ask(
        "GET", f"projects/{reader.ask('GET', 'projects').json()['projects'][0]['id']}"
    ).json()
    return {file["path"]: file["sha256"] for file in project["files"]}


def natively(files, folder, source):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return native(COMMON + SUMMARY + source, folder).lines


def test_weights_go_from_the_cache_and_the_project_to_the_engine(page, school, origin):
    tab, moved = page
    source, printed = stored.from_torch_hub(origin.files)
    into_the_project = f"""
urllib.request.urlretrieve("https://{MODELS}/model.safetensors", "mine.safetensors")
shutil.copy(f"{{torch.hub.get_dir()}}/checkpoints/legacy.pth", "mine.pth")
show("mine", load_file("mine.safetensors"))
"""
    output = tab.run(DIGEST + source + into_the_project)
    assert [line for line in [*printed, shown("mine", state())] if line not in output] == []
    assert moved() < 5 * MB
    tab.wait_until_saved()
    files = kept(school)
    assert set(files) == {"main.py", "mine.safetensors", "mine.pth"}
    assert files["mine.pth"] == hashlib.sha256(origin.files["legacy.pth"]).hexdigest()

    changing = f"""
show("project", torch.load("mine.pth"))
for path in "mine.safetensors", urllib.request.urlretrieve("https://{MODELS}/model.safetensors")[0]:
    with safe_open(path, "pt") as opened:
        before = opened.get_tensor("flags")
        with open(path, "r+b", buffering=0) as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"\\0")
            during = opened.get_tensor("flags")
        print(before.tolist(), during.tolist(), load_file(path)["flags"].tolist())
"""
    tab.editor.fill(DIGEST + changing)
    output = tab.run()
    assert shown("project", state()) in output
    assert output.count("[True, False, True] [True, False, False] [True, False, False]") == 2


def test_the_hub_saves_a_model_without_reading_it(page, origin):
    tab, moved = page
    origin.pages["/github.com/libraries.zip"] = wheels = libraries()
    source = "from huggingface_hub import hf_hub_download as get\n"
    source += 'show("hub", load_file(get("org/net", "model.safetensors")))'
    assert shown("hub", state()) in tab.run(INSTALL + DIGEST + source)
    assert moved() < len(wheels) + 4 * MB


def test_archives_of_pictures_stay_on_the_server_and_give_natives_batches(page, school, origin, tmp_path):
    tab, moved = page
    files = stored.pictures(1200, 64)
    origin.pages[f"/{MODELS}/set.tar.gz"] = tar = stored.archive_of(files, "gz")
    origin.pages[f"/{MODELS}/set.zip"] = stored.archive_of(files, "zip")
    sorting = """
import glob, shutil
for path in sorted(glob.glob("set/*/1*.png")):
    os.makedirs(folder := f"sorted/{path[-5]}", exist_ok=True)
    shutil.copy(path, folder)
summary("sorted")
shutil.copyfile("set/dog/1.png", "set/cat/0.jpeg")
"""
    expected = natively(files, tmp_path, f"summary('set')\n{sorting}")
    source = f"""
datasets.utils.download_and_extract_archive("https://{MODELS}/set.tar.gz", "data", md5="{hashlib.md5(tar).hexdigest()}")
summary("data/set")
shutil.unpack_archive(urllib.request.urlretrieve("https://{MODELS}/set.zip", "set.zip")[0])
summary("set")
{sorting}
print(open("data/set/README").read(), hashlib.md5(open("set/cat/0.jpeg", "rb").read()).hexdigest())
"""
    output = tab.run(DIGEST + SUMMARY + source)
    assert (output.count(expected[0]), output.count(expected[1])) == (2, 1)
    assert f"Two classes. {hashlib.md5(files['set/dog/1.png']).hexdigest()}" in output
    assert "What was unpacked in data/ stays on the server" in output
    assert moved() < 4 * MB < len(tar) / 2
    tab.wait_until_saved()
    assert set(kept(school)) <= {"main.py", "set/cat/0.jpeg"}


def test_a_script_that_unpacks_only_what_it_lacks_has_its_pictures_in_each_run(page, school, origin):
    tab, _ = page
    origin.pages[f"/{MODELS}/food.zip"] = stored.archive_of(files := stored.pictures(30, 300), "zip")
    source = f"""
import os, shutil, urllib.request, zipfile
from torchvision import datasets
if not os.path.isdir("data"):
    os.mkdir("data")
    with open("data/food.zip", "wb") as file:
        file.write(urllib.request.urlopen("https://{MODELS}/food.zip").read())
    zipfile.ZipFile("data/food.zip").extractall("data")
print(len(datasets.ImageFolder("data/set")), "pictures", zipfile.ZipFile("data/food.zip").testzip())
"""
    assert "30 pictures None" in tab.run(source)
    tab.wait_until_saved()
    assert "30 pictures None" in tab.run()

    its_own = """
with open("mine.zip", "wb") as file:
    file.write(open("data/food.zip", "rb").read() + b"No site has this archive.")
shutil.unpack_archive("mine.zip", "mine")
os.remove("mine.zip")
"""
    assert "What was unpacked in mine/ stays on the server" in tab.run(source + its_own)
    tab.wait_until_saved()
    assert set(kept(school)) == {"main.py", *(f"mine/{path}" for path in files)}


def test_a_projects_archive_gives_natives_errors_and_is_not_lost_with_its_file(page, school, tmp_path):
    tab, moved = page
    files = stored.pictures(30, 300)
    files["set/cat/2.jpeg"] = files["set/cat/2.jpeg"][:5000]
    reading = """
folder = datasets.ImageFolder("set", T.Compose([T.Resize((8, 8)), T.PILToTensor()]))
for load in (lambda: [folder[n][0] for n in range(30)], lambda: list(DataLoader(folder, 4))):
    try:
        load()
    except OSError as error:
        print("caught", error)
print(folder[-1][0].sum())
"""
    expected = natively(files, tmp_path, reading)
    source = f"import os, torch, zipfile\nzipfile.ZipFile('set.zip').extractall()\n{SUMMARY}{reading}"
    tab.open_files({"main.py": source.encode(), "set.zip": stored.archive_of(files, "zip")})
    tab.row("set.zip").wait_for(state="attached")
    tab.wait_until_saved()
    moved()
    assert "\n".join(expected) in tab.run()
    assert moved() < 3 * MB
    tab.editor.fill("import os, zipfile\nzipfile.ZipFile('set.zip').extractall()\nos.remove('set.zip')")
    tab.run()
    tab.wait_until_saved()
    assert (
        kept(school).items()
        >= {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}.items()
    )


def test_a_model_takes_none_of_the_browsers_memory(page, origin):
    tab, moved = page
    header, _ = header_for({name: ("uint8", [10**8]) for name in "abc"}, None)
    origin.pages[f"/{MODELS}/large.safetensors"] = header + b"".join(bytes([n]) * 10**8 for n in (1, 2, 3))
    source = f"""
import pyodide_js
weights = load_file(urllib.request.urlretrieve("https://{MODELS}/large.safetensors")[0])
print([(t.min().item(), t.max().item()) for t in weights.values()], pyodide_js._module.HEAPU8.length < 10**8)
"""
    assert "[(1, 1), (2, 2), (3, 3)] True" in tab.run(DIGEST + source)
    assert moved() < MB
