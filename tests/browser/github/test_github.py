"""Opening a notebook by its address. GitHub is a stand-in on loopback."""

import json
import re
import urllib.parse

import httpx
import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support.origin import Origin
from support.server import Server

pytestmark = pytest.mark.long

SOURCE = "import helpers\nopen('../data/x.csv'), '../data/huge.bin', 'weights.pt'"
CELL = {"cell_type": "code", "metadata": {}, "source": SOURCE, "outputs": [], "execution_count": None}
NOTEBOOK = json.dumps({"cells": [CELL], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 300\n"
FILES = {
    "week 1/lab.ipynb": NOTEBOOK,
    "week 1/helpers.py": b"WORDS = '../data/words.txt'\n",
    "week 1/weights.pt": POINTER,
    "data/x.csv": b"1,2\n",
    "data/words.txt": b"yard\n",
}
BROUGHT = FILES | {"week 1/weights.pt": bytes(300)}
TREE = "/api.github.com/repos/uni/course/git/trees/fall/2025"
LAB = "uni/course/blob/fall/2025/week%201/lab.ipynb"


@pytest.fixture(scope="module")
def github():
    sizes = {path: len(content) for path, content in FILES.items()} | {"data/huge.bin": 2**30}
    tree = [{"path": path, "type": "blob", "mode": "100644", "size": size} for path, size in sizes.items()]
    pages = {
        f"/raw.githubusercontent.com/uni/course/fall/2025/{urllib.parse.quote(path)}": content
        for path, content in FILES.items()
    }
    pages["/media.githubusercontent.com/media/uni/course/fall/2025/week%201/weights.pt"] = bytes(300)
    pages["/gist.githubusercontent.com/ada/0f/raw/"] = NOTEBOOK
    pages[TREE] = json.dumps({"tree": tree, "truncated": False}).encode()
    with Origin(pages) as origin:
        yield origin


@pytest.fixture(scope="module")
def school(github, tmp_path_factory):
    with Server(TORCHYARD_DATA_DIR=str(tmp_path_factory.mktemp("school")), **github.variables) as server:
        yield server


def profile_reaching(new_profile, pages):
    """A browser for which the internet is these pages."""

    def answer(route):
        page = pages.get(route.request.url.removeprefix("https:/").partition("?")[0], (404, {}, b""))
        status, _, body = (200, {}, page) if isinstance(page, bytes) else page
        assert "authorization" not in route.request.headers
        route.fulfill(status=status, body=body, headers={"Access-Control-Allow-Origin": "*"})

    profile = new_profile(python=False)
    profile.route(re.compile("^https:"), answer)
    return profile


def files_of(tab):
    return {path: content for path, content in tab.export().items() if path != "torchyard.json"}


def test_a_link_opens_a_notebook_with_its_files_and_later_the_students_copy(new_profile, school, github):
    tab = Tab(profile_reaching(new_profile, {}), f"{school.url}/github/{LAB}#token={school.token}")
    bar = tab.page.get_by_test_id("github")
    expect(bar).to_contain_text("The notebook may need data/huge.bin")
    bar.get_by_text("1 file left out").click()
    expect(bar.get_by_role("listitem")).to_have_text("data/huge.bin 1 GB")
    assert files_of(tab) == BROUGHT

    tab.drop({"mine.txt": "my work"})
    tab.wait_until_saved()
    tab.page.goto(f"{school.url}/?open=https://colab.research.google.com/github/{LAB}")
    expect(bar).to_contain_text("your own copy")
    assert files_of(tab)["mine.txt"] == b"my work"

    bar.get_by_role("button", name="Open a fresh one").click()
    expect(tab.name).to_have_text("lab")
    assert files_of(tab) == BROUGHT
    assert github.statuses("x.csv") == github.statuses(TREE) == [200]

    tab.choose("Open from GitHub or Colab")
    for address, fault in [
        ("https://github.com/uni/secret/blob/main/a.ipynb", "no public main/a.ipynb in uni/secret"),
        ("https://colab.research.google.com/drive/1aB", "Google Drive"),
    ]:
        tab.dialog.get_by_role("textbox").fill(address)
        tab.page.keyboard.press("Enter")
        expect(tab.dialog).to_contain_text(fault)
    tab.dialog.get_by_role("button", name="Cancel").click()
    tab.choose("Fetch an address")
    tab.dialog.get_by_role("textbox").fill("https://gist.github.com/ada/0f")
    tab.page.keyboard.press("Enter")
    expect(tab.name).to_have_text("gist")
    tab.choose("lab (my copy)")
    expect(tab.name).to_have_text("lab (my copy)")
    assert not tab.errors


def test_the_browser_fetches_where_the_server_does_not_and_needs_no_listing(new_profile, server, github):
    pages = github.pages | {TREE: (403, {}, b"API rate limit exceeded")}
    tab = Tab(profile_reaching(new_profile, pages), f"{server.url}/examples/curve_fit")
    tab.page.get_by_title("Examples and your projects").click()
    tab.dialog.evaluate(
        """(dialog, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            dialog.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }""",
        f"https://github.com/{LAB}",
    )
    expect(tab.page.get_by_test_id("github")).to_contain_text("did not list all of the repository")
    assert {"2025/data/x.csv", "2025/week 1/helpers.py"} < files_of(tab).keys()
    assert tab.page.url == f"{server.url}/github/{LAB}"


def test_the_server_fetches_only_from_github_and_only_for_its_people(school, github):
    def status(url, token=school.token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.get(f"{school.url}/api/v1/github", params={"url": url}, headers=headers).status_code

    words = "https://raw.githubusercontent.com/uni/course/fall/2025/data/words.txt"
    github.pages["/huggingface.co/a"] = b"listed for scripts"
    assert (status(words), status(words, "wrong"), status("https://huggingface.co/a")) == (200, 401, 403)
