"""Downloads from the page. Every host is mirrored on loopback."""

import importlib.metadata
import io
import zipfile

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support import downloading
from support.origin import Origin
from support.people import Stranger, make_link
from support.server import Server

LIBRARIES = """
    requests urllib3 charset-normalizer idna certifi httpx httpcore h11 httpx2 huggingface_hub filelock fsspec
    packaging pyyaml anyio httpcore2 truststore
""".split()  # noqa: SIM905
# httpx2's transport for browsers needs Python 3.12, so the tests' own Python cannot install it.
JSFETCH = """
import js
class JavascriptFetchTransport:
    def __init__(self, **options): pass
    handle_request = handle_async_request = None
    def close(self): pass
class AsyncJavascriptFetchTransport(JavascriptFetchTransport): pass
"""
INSTALL = """
import io, sysconfig, tqdm, urllib.request, zipfile
wheels = urllib.request.urlopen("https://github.com/libraries.zip").read()
zipfile.ZipFile(io.BytesIO(wheels)).extractall(sysconfig.get_path("purelib"))
"""
ONLY_IN_THE_PAGE = """
part = requests.get(f"https://{RAW}/big.bin", headers={"Range": "bytes=-3", "Authorization": "Bearer mine"})
print("range", part.status_code, part.headers["Content-Range"], list(part.content))
print("blob", requests.get("https://github.com/a/b/blob/main/names.txt").text.split())
for attempt in (lambda: requests.post(f"https://{RAW}/names.txt"), lambda: hub.hf_hub_download("org/gated", "a")):
    try:
        attempt()
    except OSError as error:
        print(type(error).__name__, error)
"""
FETCH = """
import urllib.request
print("got", len(urllib.request.urlopen("{}").read()))
"""


@pytest.fixture(scope="module")
def origin():
    with Origin({"/course.test/data": b"1,2", "/github.com/slow": bytes(2_000_000)}) as origin:
        downloading.add_sites(origin)
        yield origin


@pytest.fixture(scope="module")
def school(origin, tmp_path_factory):
    with Server(TORCHYARD_DATA_DIR=str(tmp_path_factory.mktemp("school")), **origin.variables) as server:
        yield server


def libraries():
    """The Python files of those that are installed here."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in (file for name in LIBRARIES for file in importlib.metadata.files(name)):
            if file.suffix not in (".so", ".pyc") and file.parts[0] != "..":
                archive.write(file.locate(), str(file))
        archive.writestr("httpx2_jsfetch.py", JSFETCH)
    return content.getvalue()


@pytest.mark.long
@pytest.mark.parametrize("jspi", [True, False])
def test_the_usual_libraries_download_through_the_server(new_profile, school, origin, jspi):
    origin.pages["/github.com/libraries.zip"] = libraries()
    origin.pages["/huggingface.co/org/gated/resolve/main/a"] = 401, {"X-Error-Code": "GatedRepo"}, b""
    tab = Tab(new_profile(jspi=jspi), f"{school.url}/examples/curve_fit#token={school.token}")
    output = tab.run(INSTALL + downloading.SCRIPT + ONLY_IN_THE_PAGE)
    for line in [
        *downloading.PRINTED,
        "range 206 bytes 5119997-5119999/5120000 [253, 254, 255]",
        "blob ['ada', 'bo']",
        "ConnectionError A script in the page can only download",
        "GatedRepoError 401",
        "a Torchyard server downloads with no account",
    ]:
        assert line in output
    assert origin.statuses("big.bin").count(200) == 1
    assert not [each for each in origin.seen if "mine" in str(each) or school.token in str(each)]


@pytest.mark.long
def test_progress_stop_and_consent(new_profile, school, origin):
    tab = Tab(new_profile(), f"{school.url}/examples/curve_fit#token={school.token}")
    origin.gate.clear()
    tab.start(FETCH.format("https://github.com/slow"))
    expect(tab.page.get_by_test_id("status")).to_have_text("Downloading slow to the server: 1.0 of 2.0 MB")
    expect(tab.page.get_by_text("This project downloads from github.com")).to_be_visible()
    tab.stop()
    expect(tab.page.get_by_test_id("status")).to_contain_text("Stopped at main.py")
    origin.gate.set()
    assert "got 2000000" in tab.run()
    assert origin.statuses("slow") == [200]

    # A new host is the owner's to allow, and no run of clicks does that.
    tab.start(FETCH.format("https://course.test/data"))
    question = tab.notice("course.test, which is not on this server's list")
    expect(question).to_be_visible()
    tab.page.evaluate("void (window.clicks = setInterval(() => dispatchEvent(new Event('pointerdown')), 50))")
    allow = question.get_by_role("button", name="Allow this site")
    question.get_by_role("button", name="Refuse").click()
    assert "You did not let this script download from course.test" in tab.wait_for_end("failed")
    tab.start()
    expect(allow).to_be_visible()
    tab.page.wait_for_timeout(1000)
    assert allow.is_disabled()
    assert not origin.statuses("course.test/data")
    tab.page.evaluate("clearInterval(window.clicks)")
    allow.click()
    assert "got 3" in tab.wait_for_end()

    # A member's request reaches the owner, who can also take a host back.
    ada = Stranger(school).join(make_link(school), "Ada")
    run = ada.start_run().json()
    body = run["ticket"] + '{"url": "https://lab.test/data"}'
    school.http.post(f"/api/v1/runs/{run['id']}/downloads/ask", content=body)
    tab.pick("This project", "Downloads")
    tab.dialog.get_by_role("listitem").filter(has_text="Ada asks for lab.test").get_by_text("Allow").click()
    tab.dialog.get_by_label("Remove course.test").click()
    expect(tab.dialog.get_by_role("rowheader")).to_have_text(["lab.test"])


@pytest.mark.long
def test_a_strangers_script_asks_before_anything_leaves_also_once_it_is_ones_own_copy(
    new_profile, school, origin
):
    source = FETCH.format("https://github.com/slow?secret")
    share = school.http.post("/api/v1/shares", json={"title": "Hi", "files": {"main.py": source}}).json()
    tab = Tab(new_profile(), f"{school.url}/s/{share['id']}#token={school.token}")
    expect(tab.editor).to_contain_text("urlopen")
    tab.type_at_start("# mine now\n")
    tab.wait_until_saved()
    tab.page.reload()
    expect(tab.editor).to_contain_text("mine now")
    tab.start()
    question = tab.notice("This script may be someone else's, and wants to download from github.com")
    expect(question).to_contain_text("https://github.com/slow?secret")
    assert not [each for each in origin.seen if "secret" in each.path]
    question.get_by_role("button", name="Allow").click()
    assert "got 2000000" in tab.wait_for_end()
