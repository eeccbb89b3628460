"""A person's work lives on the server, and edits from two places are both kept."""

import json
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from browser.app.test_access import PHONE, findings
from browser.classroom.steps import bar, come_back, join, person, press, submit
from browser.projects.computers import EXERCISE, FILL_STORAGE, Student, all_storage, type_after
from browser.tab import Tab
from support.people import make_link
from support.projects import MIB, Writer, sha256
from support.server import Server, wait_until

# The page will close before IndexedDB or the server has a keystroke.
STALL = """() => {
    const silent = Object.create(IDBRequest.prototype, { addEventListener: { value() {} } });
    IDBObjectStore.prototype.get = () => silent;
    window.fetch = () => new Promise(() => {});
}"""


@pytest.fixture
def ann(server, new_profile):
    return Student(server, new_profile)


def test_school_opens_what_was_typed_at_home_even_as_the_tab_closed(ann):
    school = ann.computer()
    type_after(school, "rate = 1", " # at school")
    profile = school.page.context
    school.page.close()
    wait_until(lambda: "# at school" in ann.copy.read()["main.py"])
    ann.person("POST", f"lessons/{ann.lesson['id']}/hand-in", {"files": {"main.py": "# handed in"}})

    home = ann.computer()
    type_after(home, "# at school", ", better at home")
    home.drop({"w.bin": bytes(range(256))})
    expect(home.row("w.bin")).to_be_visible()
    home.wait_until_saved()

    school = Tab(profile, ann.server.url)
    expect(school.editor).to_contain_text("rate = 1 # at school, better at home")
    school.wait_until_saved()
    files = {"main.py": EXERCISE.replace("1", "1 # at school, better at home", 1), "w.bin": bytes(range(256))}
    assert ann.copy.read() == files
    assert school.export() == files | {"main.py": files["main.py"].encode()}
    assert school.errors == home.errors == []


def test_typing_that_never_pauses_is_saved_every_second(ann):
    tab = ann.computer()
    tab.page.clock.install()
    tab.page.clock.pause_at(tab.page.evaluate("Date.now() / 1000") + 10)
    type_after(tab, "steps = 1", " #")
    for round in range(2):
        with tab.page.expect_response(lambda answer: answer.request.method == "PUT"):
            for _ in range(6):
                tab.page.keyboard.insert_text(str(round))
                tab.page.wait_for_timeout(50)
                tab.page.clock.run_for(250)
        assert str(round) in ann.copy.read()["main.py"].partition("#")[2]


@pytest.mark.long
def test_an_open_editor_takes_changes_from_a_tab_and_a_computer_and_keeps_its_cursor_and_undo(ann):
    tab, home = ann.computer(), ann.computer()
    other_tab = Tab(tab.page.context, ann.server.url)
    type_after(tab, "steps = 1", " # mi")
    type_after(other_tab, "print(", " # other tab")
    type_after(home, "rate = 1", " # home")
    home.wait_until_saved()
    come_back(tab)
    expect(tab.editor).to_contain_text("# home")
    expect(tab.editor).to_contain_text("# other tab")
    tab.page.keyboard.insert_text("ne")
    expect(other_tab.editor).to_contain_text("steps = 1 # mine")

    for _ in range(4):
        tab.page.keyboard.press("ControlOrMeta+z")
    tab.wait_until_saved()
    assert ann.copy.read() == {
        "main.py": "rate = 1 # home\n\n\nsteps = 1\n\n\nprint(rate, steps) # other tab\n"
    }

    def change_meanwhile(question):
        ann.copy.save({"main.py": "# unseen"}, name="Week 1")
        question.accept()

    home.page.once("dialog", change_meanwhile)
    home.pick("This project", "Delete")
    expect(home.notice("changed in another place, so it was not deleted")).to_be_visible()
    expect(home.editor).to_have_text("# unseen")
    home.page.once("dialog", lambda question: question.accept())
    home.pick("This project", "Delete")
    expect(home.name).to_have_text("Untitled")
    come_back(tab)
    expect(tab.notice("has been deleted in another place")).to_be_visible()
    assert ann.project_names() == []
    assert tab.errors == other_tab.errors == home.errors == []


def test_a_notebook_takes_a_change_to_one_cell_while_another_is_typed_in(server, new_profile):
    def notebook(*sources):
        cells = [{"cell_type": "code", "metadata": {}, "source": [each]} for each in sources]
        return json.dumps({"cells": cells, "nbformat": 4, "nbformat_minor": 4}, indent=1)

    ann = Student(server, new_profile, **{"lab.ipynb": notebook("a = 1", "b = 1")})
    tab = ann.computer()
    tab.tabs.get_by_text("lab.ipynb").click()
    type_after(tab, "b = 1", "2")
    tab.wait_until_saved()
    ann.copy.save(ann.copy.read() | {"lab.ipynb": notebook("a = 5", "b = 12")}, name="Week 1")
    come_back(tab)
    expect(tab.page.get_by_label("Cell 1, code")).to_have_text("a = 5")
    tab.page.keyboard.insert_text("3")
    tab.wait_until_saved()
    assert ann.copy.read()["lab.ipynb"] == notebook("a = 5", "b = 123")


@pytest.mark.long
def test_an_offline_phone_catches_up_by_itself_and_a_clash_keeps_both(ann):
    phone = ann.computer(**PHONE)
    phone.page.context.set_offline(True)
    type_after(phone, "rate = 1", " # on the train")
    expect(phone.save).to_have_text("Offline: changes are only in this browser")
    expect(phone.save).to_be_in_viewport(ratio=1)
    phone.open("# another project")
    expect(phone.editor).to_have_text("# another project")
    assert findings(phone) == []
    ann.copy.save(ann.copy.read() | {"main.py": EXERCISE.replace("1", "2", 1)}, name="Week 1")

    phone.page.context.set_offline(False)
    expect(phone.notice("Both versions are kept: main.py and main (other version).py")).to_be_visible()
    phone.wait_until_saved()
    assert ann.project_names() == ["Week 1", "main.py"]
    assert ann.copy.read() == {
        "main.py": EXERCISE.replace("1", "1 # on the train", 1),
        "main (other version).py": EXERCISE.replace("1", "2", 1),
    }


@pytest.mark.long
def test_a_page_that_starts_without_the_server_opens_its_cache_and_catches_up(ann):
    tab = ann.computer()
    tab.page.route("**/api/v1/**", lambda route: route.abort())
    tab.page.reload()
    expect(tab.notice("The server cannot be reached")).to_be_visible()
    expect(person(tab)).to_have_text("Ann")
    type_after(tab, "rate = 1", " # with no server")
    expect(tab.save).to_contain_text("Offline")
    ann.copy.save(ann.copy.read() | {"main.py": EXERCISE + "# from home\n"}, name="Week 1")

    tab.page.unroute("**/api/v1/**")
    expect(tab.editor).to_contain_text("# from home")
    tab.wait_until_saved()
    assert ann.copy.read() == {"main.py": EXERCISE.replace("1", "1 # with no server", 1) + "# from home\n"}
    expect(bar(tab)).to_contain_text("Week 1")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    tab.page.get_by_title("Examples and your projects").click()
    expect(tab.dialog).to_contain_text("Fit a curve")
    assert tab.errors == []


def test_a_refusal_or_a_full_browser_is_told_and_loses_nothing(ann):
    tab = ann.computer()
    full = {"type": "urn:torchyard:store-full", "detail": "The store is full."}
    tab.page.route("**/projects/*", lambda route: route.fulfill(status=507, json=full))
    type_after(tab, "rate = 1", " # refused")
    expect(tab.notice("The store is full. Your changes are kept in this browser")).to_be_visible()
    expect(tab.save).to_have_text("Not saved")
    tab.page.evaluate(STALL)
    tab.page.keyboard.insert_text(", then left over")
    tab.page.goto("about:blank")
    assert ann.copy.read() == {"main.py": EXERCISE}

    tab.page.unroute("**/projects/*")
    tab.page.goto(ann.server.url)
    expect(tab.editor).to_contain_text("# refused, then left over")
    tab.wait_until_saved()
    tab.page.evaluate(FILL_STORAGE)
    type_after(tab, "left over", ", and with no cache")
    tab.wait_until_saved()
    assert ann.copy.read() == {
        "main.py": EXERCISE.replace("1", "1 # refused, then left over, and with no cache", 1)
    }


@pytest.mark.long
def test_the_zip_is_of_the_refused_project_and_a_refused_upload_holds_up_no_save(ann):
    tab = ann.computer()
    full = {"type": "urn:torchyard:store-full", "detail": "The store is full."}
    tab.page.route(f"**/projects/{ann.copy.key}", lambda route: route.fulfill(status=507, json=full))
    type_after(tab, "rate = 1", " # refused")
    tab.open("# another project")
    expect(tab.editor).to_have_text("# another project")
    with tab.page.expect_download() as download:
        press(tab, "Download files", tab.notice("“Week 1” is not being saved"))
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b"# refused" in archive.read("main.py")

    tab.page.unroute(f"**/projects/{ann.copy.key}")
    tab.choose("Week 1")
    ann.server.http.delete(f"/api/v1/links/{ann.lesson['id']}")
    type_after(tab, "# refused", ", and revoked")
    tab.drop({"model.pt": bytes(3 * MIB)})
    expect(tab.notice("model.pt was not added. The server's owner has revoked")).to_be_visible()
    tab.wait_until_saved()
    assert ann.copy.read() == {"main.py": EXERCISE.replace("1", "1 # refused, and revoked", 1)}


@pytest.mark.long
def test_a_lessons_large_file_is_uploaded_and_a_checkpoint_hides_no_other_hand_in(server, new_profile):
    data = "1,2\n" * MIB
    ann = Student(server, new_profile, **{"data.csv": data})
    tab = ann.computer()
    assert ann.copy.ask("GET", f"files/{sha256(data)}").text == data

    files = ann.copy.read() | {"data.csv": {"sha256": sha256(data)}}
    ann.copy.save(files | {"model.pt": ann.copy.upload("model.pt", bytes(101 * MIB))}, name="Week 1")
    ann.person("POST", f"lessons/{ann.lesson['id']}/hand-in", {"files": {"main.py": "# better"}})
    come_back(tab)
    tab.show_files()
    expect(tab.row("model.pt")).to_be_visible()
    press(tab, "Hand in", bar(tab))
    expect(tab.dialog).to_contain_text("It differs from this in main.py")
    press(tab, "Hand in again")
    press(tab, "Done")
    handed_in = ann.person("GET", f"lessons/{ann.lesson['id']}/hand-in").json()
    assert handed_in["files"].keys() == {"main.py", "data.csv"} and handed_in["changed"] == []


@pytest.mark.long
def test_a_lab_computer_that_was_closed_keeps_only_unsaved_work_and_only_for_its_owner(server, new_profile):
    lesson = make_link(server, "lessons", files={"main.py": "# as set"})
    name = f"Ann {lesson['id']}"
    tab = join(new_profile(python=False), lesson, name)
    tab.type_at_start("# saved_work\n")
    tab.wait_until_saved()
    tab.page.route("**/api/v1/projects/*", lambda route: route.abort())
    tab.open(draft="# unsaved_work")
    expect(tab.save).to_contain_text("Offline")
    tab.page.context.clear_cookies()  # as closing the browser does
    tab.page.reload()
    expect(tab.editor).to_contain_text("import torch")
    tab.page.unroute("**/api/v1/projects/*")
    assert "# saved_work" not in all_storage(tab)
    tab.page.get_by_title("Examples and your projects").click()
    expect(tab.dialog).to_contain_text("Edit an example, and your copy is kept here")
    tab.page.keyboard.press("Escape")

    tab.page.goto(lesson["urls"][0])
    submit(tab, name)
    expect(tab.editor).to_contain_text("# saved_work")
    tab.choose("draft.py")
    expect(tab.editor).to_have_text("# unsaved_work")
    tab.wait_until_saved()


def test_the_history_shows_each_change_and_restores_a_file_or_all(ann):
    ann.copy.save({"main.py": EXERCISE, "notes.txt": "first <b>notes"}, name="Week 1")
    tab = ann.computer()
    type_after(tab, "steps = 1", "00")
    tab.show_files()
    tab.row("notes.txt").press("Delete")

    def show_version(place):
        tab.pick("This project", "History")
        tab.dialog.get_by_role("list", name="Versions").get_by_role("button").nth(place).click()

    show_version(0)
    tab.dialog.get_by_label("File").select_option("notes.txt")
    expect(tab.dialog.locator("del")).to_have_text("- first <b>notes")
    expect(tab.dialog.get_by_role("button", name="Restore the project")).to_be_disabled()
    assert findings(tab) == []
    tab.dialog.get_by_role("listitem").last.click()
    tab.dialog.get_by_label("Show", exact=True).select_option("present")
    expect(tab.dialog.locator("del, ins")).to_have_text(["- steps = 100", "+ steps = 1"])
    tab.dialog.get_by_role("button", name="Restore this file").click()
    expect(tab.dialog).to_have_count(0)
    assert ann.copy.read() == {"main.py": EXERCISE}

    show_version(1)
    tab.dialog.get_by_role("button", name="Restore the project").click()
    expect(tab.dialog).to_have_count(0)
    expect(tab.editor).to_contain_text("steps = 100")
    labels = [each["label"] for each in ann.copy.versions()]
    assert labels[0].startswith("Restored from") and labels[1].startswith("Restored main.py from")
    assert tab.errors == []


@pytest.mark.long
def test_a_large_file_comes_back_from_the_history_and_outlasts_its_project_in_a_copy(ann):
    first, second = b"1" * 3 * MIB, b"2" * 4 * MIB
    tab = ann.computer()
    tab.show_files()
    for weights in (first, second):
        with tab.page.expect_response(lambda answer: answer.request.method == "PUT"):
            tab.drop({"model.pt": weights})
        tab.wait_until_saved()
    tab.page.context.close()

    def restore(place):
        tab.pick("This project", "History")
        tab.dialog.get_by_role("list", name="Versions").get_by_role("button").nth(place).click()
        tab.dialog.get_by_label("File").select_option("model.pt")
        press(tab, "Restore this file")
        expect(tab.dialog).to_have_count(0)
        return sha256(tab.export()["model.pt"])

    tab = ann.computer()
    assert restore(1) == sha256(first)
    assert restore(1) == sha256(second)

    tab.pick("This project", "Make a copy")
    expect(tab.name).to_have_text("Week 1 (copy)")
    tab.wait_until_saved()
    assert ann.copy.own("DELETE").is_success
    ann.copy.ask("DELETE", f"files/{sha256(second)}")  # as Storage does, to free what no project has
    home = ann.computer()
    home.choose("Week 1 (copy)")
    expect(home.name).to_have_text("Week 1 (copy)")
    assert sha256(home.export()["model.pt"]) == sha256(second)
    assert tab.errors == home.errors == []


def test_the_teacher_reads_a_copy_as_it_changes_and_opens_it_with_its_large_file(server, new_profile, ann):
    Student(server, new_profile, "Ben", ann.lesson)
    weights = bytes(3 * MIB)
    files = {"main.py": "# so far", "model.pt": ann.copy.upload("model.pt", weights)}
    ann.copy.save(files)
    assert server.http.patch(f"/api/v1/links/{ann.lesson['id']}", json={"title": ann.person.id}).is_success
    teacher = Tab(new_profile(python=False), f"{server.url}/class#token={server.token}")
    wide = teacher.page.viewport_size
    teacher.page.set_viewport_size({"width": 360, "height": 740})
    tabs = teacher.dialog.get_by_role("navigation", name="Class")
    assert tabs.evaluate("(tabs) => tabs.scrollWidth <= tabs.clientWidth")
    expect(tabs.get_by_role("button").last).to_be_in_viewport(ratio=1)
    teacher.page.set_viewport_size(wide)
    teacher.dialog.get_by_role("button", name=ann.person.id).click()
    teacher.pick("More for Ann", "Read their copy")
    code = teacher.dialog.get_by_role("region", name="Code")
    expect(code).to_have_text("# so far")
    ann.copy.save(files | {"main.py": "# and further"})
    expect(code).to_have_text("# and further")
    assert findings(teacher) == []
    teacher.dialog.get_by_role("button", name="Next").click()
    expect(teacher.dialog).to_contain_text("no copy of this lesson from Ben")
    teacher.dialog.get_by_role("button", name="Previous").click()
    teacher.dialog.get_by_role("button", name="Open as a project").click()
    expect(teacher.editor).to_have_text("# and further")
    teacher.type_at_start("# seen\n")
    teacher.wait_until_saved()
    assert ann.copy.read() == {"main.py": "# and further"}
    assert server.http.get(f"/api/v1/files/{sha256(weights)}").content == weights


@pytest.mark.long
def test_a_restored_server_and_a_new_one_get_the_browsers_newer_work(new_profile, tmp_path):
    def serve(folder, port=0):
        return Server("--data-dir", str(tmp_path / folder), port=port)

    def on_server(server):
        (project,) = wait_until(lambda: server.http.get("/api/v1/projects").json()["projects"])
        return Writer(server, key=project["id"]).read()

    with serve("data") as server:
        tab, port = Tab(new_profile(python=False), server.link), server.port
        tab.open("# old", model="# model")
        expect(tab.editor).to_have_text("# old")
        tab.wait_until_saved()
    shutil.copytree(tmp_path / "data", tmp_path / "backup")
    tab.type_at_start("# newer\n")
    expect(tab.save).to_contain_text("Offline")
    with serve("data", port):
        tab.wait_until_saved()

    newer = {"main.py": "# newer\n# old", "model.py": "# model"}
    for folder in ("backup", "fresh"):
        with serve(folder, port) as server:
            tab.page.goto("about:blank")
            tab.page.goto(server.link)
            expect(tab.editor).to_contain_text("# newer")
            wait_until(lambda server=server: on_server(server) == newer)


@pytest.mark.long
def test_a_student_who_joins_a_new_server_from_their_own_computer_keeps_their_work(new_profile, tmp_path):
    with Server("--data-dir", str(tmp_path / "lost")) as server:
        lesson, port = make_link(server, "lessons", files={"main.py": "# as set"}), server.port
        tab = join(new_profile(python=False), lesson, "Ann", own=True)
        tab.type_at_start("# mine\n")
        tab.wait_until_saved()
    with Server("--data-dir", str(tmp_path / "new"), port=port) as server:
        tab.page.goto(make_link(server, "lessons", title="Week 2", files={"main.py": ""})["urls"][0])
        submit(tab, "Ann", own=True)
        expect(tab.name).to_have_text("Week 2")
        expect(person(tab)).to_have_text("Ann")
        tab.choose("Week 1")
        expect(tab.editor).to_contain_text("# mine")
        tab.wait_until_saved()
