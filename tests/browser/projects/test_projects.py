"""A project's tree, and the ways in which files come and go."""

import io
import struct
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import choose

MB = 2**20
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"/>'


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def declaring(archive, size):
    """The zip, with each file said to unpack to `size` bytes."""
    head, *entries = archive.split(b"PK\x01\x02")
    return b"PK\x01\x02".join(
        [head, *(entry[:20] + struct.pack("<I", size) + entry[24:] for entry in entries)]
    )


class Site(BaseHTTPRequestHandler):
    """Another origin. Only what is under /open/ may be read by pages."""

    def do_GET(self):
        self.server.seen.append(self.headers)
        body = f"from {self.path}".encode()
        self.send_response(404 if "missing" in self.path else 200)
        if self.path.startswith("/open/"):
            self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Content-Length", str(3000 * MB if "huge" in self.path else len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as running:
        running.seen, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def type_name(tab, name):
    """Returns why the name was refused, if it was."""
    field = tab.page.locator(".name-field").element_handle()
    field.fill(name)
    field.press("Enter")
    return field.evaluate("input => input.validationMessage")


def test_files_and_folders_are_made_moved_deleted_and_brought_back(quiet_tab):
    tab = quiet_tab
    tab.open("# main", plots="# plots")
    expect(tab.editor).to_have_text("# main")
    tab.show_files()
    tab.page.get_by_label("New file").click()
    assert "outside the project" in type_name(tab, "../up.py")
    assert "taken by plots.py" in type_name(tab, "plots.py/inner.py")
    type_name(tab, "<b>bold.py")
    expect(tab.tabs).to_have_text(["main.py", "plots.py", "<b>bold.py"])
    tab.pick("Add or export files", "New folder")
    type_name(tab, "lib")
    tab.row("plots.py").drag_to(tab.row("lib"))
    expect(tab.rows).to_have_text(["lib", "plots.py", "<b>bold.py", "main.py"])

    tab.row("lib").press("F2")
    assert "inside itself" in type_name(tab, "lib/lib")
    type_name(tab, "src/tools")
    expect(tab.row("src/tools")).to_be_focused()
    tab.page.keyboard.press("ArrowUp")
    tab.page.keyboard.press("Delete")
    tab.pick("Actions for <b>bold.py", "Delete")
    expect(tab.rows).to_have_text(["main.py"])
    tab.row("main.py").press("Delete")
    expect(tab.notice("the file that Run starts")).to_be_visible()
    for restored in ("<b>bold.py", "src/tools/plots.py"):
        tab.page.get_by_role("button", name="Undo").click()
        expect(tab.row(restored)).to_be_visible()

    tab.drop({"main.py": "# replaced"})
    expect(tab.editor).to_have_text("# replaced")
    tab.page.get_by_role("button", name="Undo").click()
    expect(tab.editor).to_have_text("# main")
    tab.drop({"<i>.svg": SVG}, on=tab.row("src"))
    expect(tab.page.get_by_alt_text("src/<i>.svg")).to_have_js_property("naturalWidth", 30)
    tab.wait_until_saved()
    tab.page.reload()
    assert tab.export() == {
        "main.py": b"# main",
        "<b>bold.py": b"",
        "src/<i>.svg": SVG.encode(),
        "src/tools/": b"",
        "src/tools/plots.py": b"# plots",
    }


def test_undo_keeps_newer_work_and_a_click_elsewhere_keeps_a_typed_name(quiet_tab):
    tab, field = quiet_tab, quiet_tab.page.locator(".name-field")
    tab.open_files({"main.py": b"# main", "model.pt": b"old\0"})
    expect(tab.editor).to_have_text("# main")
    tab.show_files()
    tab.row("model.pt").press("Delete")
    tab.drop({"model.pt": b"new\0"})
    expect(tab.row("model.pt")).to_be_visible()
    tab.page.get_by_role("button", name="Undo").click()
    expect(tab.notice("The old one is back as model_restored.pt")).to_be_visible()

    tab.pick("This project", "Rename")
    field.fill("Week 3")
    tab.console.click()
    expect(tab.name).to_have_text("Week 3")
    tab.page.get_by_label("New file").click()
    field.fill("model.pt")
    for _ in range(2):
        tab.console.click()
    assert "taken by model.pt" in field.evaluate("input => input.validationMessage")
    expect(field).not_to_be_focused()
    field.fill("notes.txt")
    tab.console.click()
    tab.row("notes.txt").press("F2")
    field.fill("dropped.txt")
    field.press("Escape")
    assert tab.export() == {
        "main.py": b"# main",
        "model.pt": b"new\0",
        "model_restored.pt": b"old\0",
        "notes.txt": b"",
    }


def test_a_zip_or_a_folder_opens_whole_and_an_export_keeps_the_entry_and_arguments(quiet_tab, tmp_path):
    tab = quiet_tab
    files = {
        "train.py": b"\xef\xbb\xbf# train\r\n",
        "model.py": b"# model",
        "données/w.pt": zipped({"a": "b"}),
    }
    clutter = {"__MACOSX/lab/._train.py": b"\0", "lab/.git/HEAD": b""}
    tab.drop({"Lab 1.zip": zipped({f"lab/{name}": data for name, data in files.items()} | clutter)})
    expect(tab.name).to_have_text("Lab 1")
    expect(tab.page.get_by_label("Entry file")).to_have_value("train.py")
    tab.page.get_by_label("Entry file").select_option("model.py")
    tab.page.get_by_label("Arguments").fill("--name 'a b")
    expect(tab.page.get_by_text("never closed")).to_be_visible()
    tab.page.get_by_label("Arguments").fill("--name 'a b'")
    exported = tab.export()
    assert exported.keys() - files.keys() == {"torchyard.json"} and exported.items() >= files.items()

    tab.open_files({"again.zip": zipped(exported)})
    expect(tab.editor).to_have_text("# model")
    expect(tab.page.get_by_label("Arguments")).to_have_value('--name "a b"')

    (tmp_path / "course/data").mkdir(parents=True)
    (tmp_path / "course/main.py").write_text("# in a folder")
    (tmp_path / "course/data/long.txt").write_text("a long text\n" * 200_000)
    devtools = tab.page.context.new_cdp_session(tab.page)
    dragged = {"items": [], "files": [str(tmp_path / "course")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 300, "data": dragged})
    expect(tab.editor).to_have_text("# in a folder")
    tab.row("data/long.txt").click()
    expect(tab.page.get_by_test_id("preview")).to_contain_text("too long to edit")


def test_files_that_make_no_project_are_refused_with_the_reason(quiet_tab, tmp_path):
    tab = quiet_tab
    script = zipped({"main.py": "# some script"}, zipfile.ZIP_STORED)
    for files, reason in [
        ({"data.csv": b"1,2"}, "at least one .py or .ipynb file"),
        ({"a.zip": zipped({f"{number}.py": "" for number in range(1001)})}, "up to 1000 files"),
        ({"a.zip": zipped({"main.py": "", "../up.py": ""})}, "“../up.py” leads outside"),
        ({"a.zip": zipped({"main.py": "", "/top.py": ""})}, "“/top.py” leads outside"),
        ({"a.zip": zipped({"main.py": "", "a\\..\\..\\up.py": ""})}, "“a/../../up.py” leads outside"),
        ({"a.zip": declaring(script, 4000 * MB)}, "a file can be up to 2 GB"),
        (
            {"a.zip": declaring(zipped(dict.fromkeys([*map(str, range(50)), "main.py"], "")), 2 * MB)},
            "up to 100 MB",
        ),
        ({"a.zip": declaring(zipped({"bomb.py": bytes(20 * MB)}), MB)}, "bomb.py does not match"),
        ({"a.zip": script.replace(b"some", b"same")}, "main.py does not match"),
        ({"a.zip": script[:-30]}, "is cut short"),
    ]:
        tab.open_files(files)
        expect(tab.notice(reason)).to_be_visible()
    with (tmp_path / "main.py").open("wb") as file:
        file.truncate(2**31 + 1)
    tab.page.get_by_test_id("open-files").set_input_files(tmp_path / "main.py")
    expect(tab.notice("main.py is 2.01 GB")).to_be_visible()
    expect(tab.name).to_have_text("Fit a curve")


def test_the_page_fetches_an_address_with_no_credentials_and_explains_a_failure(quiet_tab, site):
    tab = quiet_tab
    tab.page.context.add_cookies([{"name": "login", "value": "mine", "url": site.url}])
    tab.show_files()
    tab.pick("Add or export files", "Fetch an address")
    address = tab.dialog.get_by_label("Address of a file")
    for url, reason in [
        ("ftp://127.0.0.1/a.txt", "starts with https://"),
        (f"{site.url}/closed/a.txt", "(CORS)"),
        (f"{site.url}/open/missing.txt", "status 404"),
        (f"{site.url}/open/huge.txt", "up to 2 GB"),
    ]:
        address.fill(url)
        address.press("Enter")
        expect(tab.notice(reason)).to_be_visible()
    address.fill(f"{site.url}/open/my%20notes.txt")
    address.press("Enter")
    expect(tab.editor).to_have_text("from /open/my%20notes.txt")
    expect(tab.row("my notes.txt")).to_be_visible()
    assert len(site.seen) == 4
    assert not any(
        name in headers for headers in site.seen for name in ("Cookie", "Authorization", "Referer")
    )


def test_a_script_gets_its_arguments_and_a_download_and_what_it_writes_is_kept(tab, site):
    tab.open(f"""
        import os, sys, urllib.request
        import torch

        urllib.request.urlretrieve("{site.url}/open/a/data.txt", "copy.txt")
        torch.hub.download_url_to_file("{site.url}/open/b/data.txt", "other.txt", progress=False)
        print(sys.argv[1:], open("copy.txt").read(), open("other.txt").read())
        os.makedirs("out")
        open("out/bytes.bin", "wb").write(bytes(range(256)))
    """)
    expect(tab.editor).to_contain_text("urlretrieve")
    tab.show_files()
    tab.page.get_by_label("Arguments").fill(r"""a\ b "c \"d\"" '' e'f g'""")
    tab.start()
    for count, folder in enumerate("ab"):
        assert "Cannot download" in tab.wait_for_end("failed")
        assert len(site.seen) == count
        tab.notice(f"/open/{folder}/data.txt").get_by_role("button", name="Fetch it").click()
        tab.page.get_by_role("button", name="Run again").click()
    arguments = ["a b", 'c "d"', "", "ef g"]
    assert tab.wait_for_end().strip() == f"{arguments} from /open/a/data.txt from /open/b/data.txt"

    tab.row("out/bytes.bin").click()
    with tab.page.expect_download() as download:
        tab.page.get_by_test_id("preview").get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == bytes(range(256))
    tab.page.get_by_role("button", name="Files", exact=True).click()


def test_escape_asks_before_it_drops_typed_text(quiet_tab):
    tab, asked = quiet_tab, []

    def answer(question):
        asked.append(question.message)
        (question.accept if len(asked) > 3 else question.dismiss)()

    tab.page.on("dialog", answer)
    tab.page.get_by_role("button", name="Share").click()
    tab.dialog.get_by_label("Description").fill("Worth keeping")
    for _ in range(3):
        tab.page.keyboard.press("Escape")
        expect(tab.dialog).to_be_visible()
    expect(tab.dialog.get_by_label("Description")).to_have_value("Worth keeping")
    tab.page.keyboard.press("Escape")
    expect(tab.page.locator("dialog")).to_have_count(0)

    choose(tab, "Switch to another person")
    tab.dialog.get_by_label("Your name").fill("Ann")
    tab.dialog.get_by_label("Password").fill("half of")
    tab.page.keyboard.press("Escape")
    expect(tab.page.locator("dialog")).to_have_count(0)
    assert asked == ["Close this, and lose what you have typed?"] * 4
