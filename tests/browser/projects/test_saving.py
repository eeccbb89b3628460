"""A visitor's code is kept in the browser, and never lost."""

import zipfile

import pytest
from playwright.sync_api import expect

from browser.projects.computers import FILL_STORAGE
from browser.tab import Tab

COPY = "Fit a curve (my copy)"
HERE = "in this browser"
LIST_WRITES = """() => {
    const { put } = IDBObjectStore.prototype;
    window.written = [];
    IDBObjectStore.prototype.put = function (value, key) {
        if (Array.isArray(key)) written.push(key[1]);
        return put.call(this, value, key);
    };
}"""
STORE_FIRST_FORMAT = """() => new Promise((done) => {
    const files = [
        { path: "train.py", content: "# from before" },
        { path: "data/bytes.bin", content: new Uint8Array([0, 255]) },
    ];
    const project = { id: "left", name: "Left unsaved", example: null, entry: "train.py", files: [files[0]] };
    const leftover = { writer: { id: "w2", opened: null }, project };
    localStorage.setItem("torchyard.unsaved.w2", JSON.stringify({ version: 1, value: leftover }));
    localStorage.setItem("torchyard.place", JSON.stringify({ version: 1, value: { project: "old" } }));
    const opening = indexedDB.open("torchyard", 1);
    opening.onupgradeneeded = () => {
        const header = { version: 1, id: "old", name: "Old", savedAt: 1, revision: "r", writer: "w1" };
        opening.result.createObjectStore("headers", { keyPath: "id" }).put(header);
        opening.result.createObjectStore("contents").put({ entry: "train.py", files }, "old");
    };
    opening.onsuccess = done;
})"""


@pytest.fixture
def edited(new_profile, server):
    tab = Tab(new_profile(python=False), f"{server.url}/examples/curve_fit")
    expect(tab.editor).to_contain_text("Fit a curve")
    tab.type_at_start("# mine\n")
    tab.wait_until_saved(HERE)
    yield tab
    assert not tab.errors


def test_an_edited_example_is_a_copy_that_a_reload_opens_and_does_not_run(edited, server):
    edited.page.goto(server.link)
    expect(edited.notice("This browser has 1 project")).to_be_visible()
    edited.page.reload()
    expect(edited.editor).to_contain_text("# mine")
    expect(edited.page).to_have_url(f"{server.url}/")
    expect(edited.page.get_by_text(server.health["backend"])).to_be_visible()
    expect(edited.page.get_by_test_id("stop")).to_be_disabled()


def test_opening_an_example_a_link_or_files_overwrites_nothing(edited, server):
    edited.page.get_by_role("button", name="Original").click()
    expect(edited.editor).not_to_contain_text("# mine")
    edited.open(solo="# from a file")
    expect(edited.editor).to_have_text("# from a file")
    edited.page.goto(f"{server.url}/examples/training_loop")
    expect(edited.editor).to_contain_text("A plain training loop")

    edited.choose(COPY)
    expect(edited.editor).to_contain_text("# mine")
    edited.choose("solo.py")
    expect(edited.editor).to_have_text("# from a file")


def test_two_tabs_that_edit_one_project_both_keep_their_work(edited, server):
    other = Tab(edited.page.context, server.url)
    expect(other.editor).to_contain_text("# mine")
    other.type_at_start("# second tab\n")
    other.wait_until_saved(HERE)
    edited.type_at_start("# first tab\n")
    expect(edited.notice("Both versions are kept")).to_be_visible()
    edited.wait_until_saved(HERE)

    for tab, kept, absent in [
        (edited, "# first tab", "# second tab"),
        (other, "# second tab", "# first tab"),
    ]:
        tab.page.reload()
        expect(tab.editor).to_contain_text(kept)
        expect(tab.editor).not_to_contain_text(absent)


def test_full_storage_is_loud_and_the_change_is_still_kept(edited):
    edited.page.evaluate(FILL_STORAGE)
    edited.type_at_start("# no room for this\n")
    expect(edited.notice("not being saved")).to_be_visible()
    with edited.page.expect_download() as download:
        edited.page.get_by_role("button", name="Download files").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.read("main.py").startswith(b"# no room for this\n# mine\n")
    files = edited.export()

    edited.page.once("dialog", lambda dialog: dialog.dismiss())
    edited.choose("A plain training loop")
    expect(edited.notice("Nothing was opened")).to_be_visible()

    # The same path saves a keystroke that a closing page had no time to write.
    edited.page.once("dialog", lambda dialog: dialog.accept())
    edited.page.reload()
    expect(edited.editor).to_contain_text("# no room for this")
    assert edited.export() == files


def test_a_keystroke_writes_only_its_own_file(edited):
    edited.drop({"a.bin": bytes(1000), "b.bin": bytes(1000)})
    expect(edited.row("b.bin")).to_be_visible()
    edited.wait_until_saved(HERE)
    edited.page.reload()
    edited.page.evaluate(LIST_WRITES)
    edited.type_at_start("#")
    edited.wait_until_saved(HERE)
    assert edited.page.evaluate("written") == ["main.py"]


def test_projects_in_the_first_format_open_whole_and_stay_whole_once_edited(new_profile, server):
    tab = Tab(new_profile(python=False), f"{server.url}/api/v1/health")
    tab.page.evaluate(STORE_FIRST_FORMAT)
    tab.page.goto(server.url)
    expect(tab.editor).to_have_text("# from before")
    tab.type_at_start("#")
    tab.wait_until_saved(HERE)
    tab.page.reload()
    files = tab.export()
    assert (files["train.py"], files["data/bytes.bin"]) == (b"## from before", b"\x00\xff")
    tab.choose("Left unsaved")
    expect(tab.editor).to_have_text("# from before")


def test_a_project_is_deleted_only_on_request(edited):
    edited.page.get_by_title("Examples and your projects").click()
    delete = edited.page.get_by_label(f"Delete {COPY}")
    edited.page.once("dialog", lambda dialog: dialog.dismiss())
    delete.click()
    expect(edited.editor).to_contain_text("# mine")
    edited.page.once("dialog", lambda dialog: dialog.accept())
    delete.click()
    expect(delete).to_have_count(0)
    expect(edited.editor).not_to_contain_text("# mine")
