"""What opens: of files with no main.py, and after the last project was deleted."""

import io
import zipfile

import pytest
from playwright.sync_api import expect

from browser.projects.computers import Student
from browser.tab import Tab

FILES = {"data.py": b"rows = 1\n", "model.py": b"import data\n", "train.py": b"import model  # trains\n"}


def test_files_a_folder_and_a_zip_without_a_main_open_with_a_guessed_entry(quiet_tab, tmp_path):
    tab = quiet_tab
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in FILES.items():
            archive.writestr(f"week/{name.replace('train', 'run')}", content)
            (tmp_path / name).write_bytes(content)

    def expect_project(name, entry):
        expect(tab.name).to_have_text(name)
        expect(tab.editor).to_contain_text("# trains")
        tab.show_files()
        expect(tab.page.get_by_label("Entry file")).to_have_value(entry)

    tab.open_files(FILES)
    expect_project("train.py, data.py, model.py", "train.py")
    tab.drop({"dropped.zip": packed.getvalue()})
    expect_project("dropped", "run.py")
    devtools = tab.page.context.new_cdp_session(tab.page)
    dragged = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 1200, "y": 400, "data": dragged})
    expect_project(tmp_path.name, "train.py")


def expect_clean_start(tab):
    tab.page.reload()
    expect(tab.name).to_have_text("Fit a curve")
    expect(tab.page.locator(".notice-workspace")).to_have_count(0)
    assert not tab.errors


def delete_open_project(tab):
    tab.page.once("dialog", lambda question: question.accept())
    tab.pick("This project", "Delete")
    expect(tab.name).to_have_text("Untitled")


@pytest.mark.long
def test_a_reload_starts_cleanly_after_the_open_project_was_deleted_anywhere(new_profile, server):
    ann = Student(server, new_profile)
    member, visitor = ann.computer(), Tab(new_profile(python=False), server.url)
    for tab, where in ((member, "on the server"), (visitor, "in this browser")):
        tab.open_files(FILES)
        expect(tab.editor).to_contain_text("# trains")
        tab.wait_until_saved(where)
        other = Tab(tab.page.context, server.url)
        expect(other.editor).to_contain_text("# trains")
        delete_open_project(tab)
        expect_clean_start(tab)
        expect_clean_start(other)
        other.page.close()

    member.open_files(FILES)
    expect(member.editor).to_contain_text("# trains")
    member.wait_until_saved()
    (project,) = [
        each for each in ann.person("GET", "projects").json()["projects"] if "train" in each["name"]
    ]
    ann.person("DELETE", f"projects/{project['id']}").raise_for_status()
    expect_clean_start(member)
