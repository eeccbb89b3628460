"""Projects that a browser kept before they lived on the server.

The sample is the storage that the page of 44ed852 left in a browser which two students shared: a copy of a lesson
for each, two other projects, and a keystroke that a closing page had no time to store.
"""

import json
from pathlib import Path

from playwright.sync_api import expect

from browser.app.test_access import findings
from browser.projects.computers import Student, all_storage
from browser.tab import Tab
from support.projects import Writer

SAMPLE = Path(__file__).parents[1] / "samples/projects-44ed852.json"
TRAIN = "train.py, w.bin"


def old_browser(new_profile, ann, dan, python=False):
    text = SAMPLE.read_text().replace("LESSON", ann.lesson["id"])
    origin = json.loads(text.replace("ANN", ann.person.id).replace("DAN", dan.person.id))
    contents, headers = origin["indexedDB"][0]["stores"]
    first = {"entry": "a.py", "files": [{"path": "a.py", "content": "# in the first format"}]}
    contents["records"].append({"key": "old", "value": first})
    header = {"version": 1, "id": "old", "name": "Old", "savedAt": 1, "revision": "r", "writer": "w"}
    headers["records"].append({"value": header})
    token = json.dumps({"version": 1, "value": ann.person.token})
    origin["localStorage"].append({"name": "torchyard.token", "value": token})
    return new_profile(python=python, storage_state={"origins": [{"origin": ann.server.url, **origin}]})


def test_old_projects_move_in_whole_on_consent_and_a_lessons_copy_goes_only_to_its_student(
    server, new_profile
):
    ann = Student(server, new_profile)
    dan = Student(server, new_profile, "Dan", ann.lesson)
    tab = Tab(old_browser(new_profile, ann, dan), server.url)
    expect(tab.editor).to_contain_text("# typed while closing")
    tab.notice("This browser has 3 projects").get_by_role("button", name="Not now").click()
    tab.wait_until_saved("in this browser")
    assert ann.project_names() == ["Week 1"]
    assert ann.copy.read() == {"main.py": "# by Ann\n# as set\n"}

    tab.page.reload()
    tab.page.get_by_title("Examples and your projects").click()
    expect(tab.dialog.locator(".projects strong")).to_have_text(["Week 1", "notes.py", TRAIN, "Old"])
    expect(tab.notice("This browser has")).to_have_count(0)
    tab.dialog.get_by_role("button", name="Move to the server").click()
    tab.dialog.get_by_label(TRAIN).check()
    assert findings(tab) == []
    tab.page.context.set_offline(True)
    tab.dialog.get_by_role("button", name="Move 1 project").click()
    expect(tab.dialog.get_by_role("alert")).to_contain_text("still in this browser")
    assert "données" in all_storage(tab)
    tab.page.context.set_offline(False)
    tab.dialog.get_by_role("button", name="Move 1 project").click()
    expect(tab.dialog).to_have_count(0)
    assert ann.project_names() == ["Week 1", TRAIN]
    assert "données" not in all_storage(tab)

    tab.page.get_by_title("Examples and your projects").click()
    tab.dialog.get_by_role("button", name="Move to the server").click()
    tab.dialog.get_by_label("All of them").check()
    tab.dialog.get_by_role("button", name="Move 2 projects").click()
    expect(tab.dialog).to_have_count(0)
    tab.type_at_start("#")
    tab.wait_until_saved()
    listed = ann.person("GET", "projects").json()["projects"]
    moved = {each["name"]: Writer(server, ann.person, each["id"]) for each in listed}
    assert moved["notes.py"].read() == {"notes.py": "## typed while closing\n# notes\n"}
    assert moved["Old"].read() == {"a.py": "# in the first format"}
    assert moved[TRAIN].read() == {"train.py": "# données\r\n", "w.bin": b"\x00\xff\x07"}
    settings = {"entry": "train.py", "args": ["--lr", "0.1"], "folders": ["out"]}
    assert moved[TRAIN].own().json().items() >= settings.items()

    assert "# by Dan" in all_storage(tab)
    assert dan.project_names() == [] and tab.errors == []
