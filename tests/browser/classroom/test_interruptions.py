"""A sign-in or a lesson ends while the student is in the middle of something."""

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import (
    ALL_STORED,
    SECRET,
    bar,
    choose,
    come_back,
    hand_in,
    is_live,
    join,
    make_lesson,
    members,
    open_as,
    person,
    press,
    submit,
    token_of,
)
from browser.tab import ENDED, Tab
from support.people import PASSWORD, Stranger, seated
from support.projects import MIB, Writer
from support.server import Server, wait_until

pytestmark = pytest.mark.long

TRAINING = """import time, torch
torch.save(torch.ones(10**6), "model.pt")
print("going")
while True:
    torch.ones(2).sum().item()
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with Server("--data-dir", str(tmp_path_factory.mktemp("school"))) as running:
        yield running


def at_home(school, lesson, name):
    """Their copy of the lesson, by another sign-in."""
    home = Stranger(school).join(lesson, name, PASSWORD)
    return Writer(school, home, f"{lesson['id']}-{home.id}")


def sign_out(tab, *answers):
    """Gives the questions that were asked."""
    asked = []

    def answer(question):
        asked.append(question.message)
        (question.accept if answers[len(asked) - 1] else question.dismiss)()

    tab.page.on("dialog", answer)
    choose(tab, "Sign out")
    wait_until(lambda: tab.page.wait_for_timeout(50) or len(asked) == len(answers))
    tab.page.remove_listener("dialog", answer)
    return asked


def test_revoking_one_of_two_lessons_ends_its_run_and_sends_nothing_to_the_other(new_profile, school):
    first, second = make_lesson(school, "Week 1", TRAINING), make_lesson(school, "Week 2")
    home = Stranger(school).join(second, "Bea", PASSWORD)
    tab = join(new_profile(), first, "Bea")
    tab.start()
    tab.wait_for_output("going")
    press(tab, "Hand in", bar(tab))
    expect(tab.dialog).to_contain_text("Hand in: Week 1")
    school.http.delete(f"/api/v1/links/{first['id']}")
    assert not seated(school)
    expect(tab.state).to_have_text(ENDED)

    def is_shut_out():
        expect(bar(tab)).to_contain_text("revoked your access to “Week 1”")
        expect(tab.page.get_by_role("button", name="Hand in")).to_have_count(0)

    is_shut_out()
    tab.pick("This project", "Make a copy")
    expect(tab.name).to_have_text("Week 1 (copy)")
    is_shut_out()
    tab.page.reload()
    is_shut_out()
    press(tab, "Go to Week 2", bar(tab))
    expect(tab.editor).to_have_text("# as set")
    assert members(school, second)["Bea"]["hand_ins"] == []
    hand_in(tab)
    tab.choose("Week 1")
    is_shut_out()
    assert home("GET", f"lessons/{second['id']}/hand-in").json()["files"] == {"main.py": "# as set"}
    assert members(school, first)["Bea"]["hand_ins"] == tab.errors == []


def test_signing_out_asks_before_it_loses_an_edit_or_an_upload_or_leaves_a_token_live(new_profile, school):
    lesson = make_lesson(school)
    copy = at_home(school, lesson, "Cy")
    tab = Tab(new_profile(python=False), lesson["urls"][0])
    submit(tab, "Cy")
    expect(tab.editor).to_have_text("# as set")
    tab.wait_until_saved()
    token, uploads = token_of(tab), []
    unsaved = "Cy has 1 change that the server has not saved. Sign out, and lose what is not saved?"

    tab.page.route("**/api/v1/files?*", lambda route: uploads.append(route))
    with tab.page.expect_request("**/api/v1/files?*"):
        tab.drop({"data.bin": bytes(3 * MIB)})
    assert sign_out(tab, False) == [unsaved]
    uploads[0].continue_()
    wait_until(lambda: tab.page.wait_for_timeout(50) or len(copy.own().json()["files"]) == 2)
    tab.tabs.get_by_text("main.py").click()

    tab.page.route("**/api/v1/**", lambda route: route.abort())
    tab.type_at_start("# kept\n")
    assert sign_out(tab, False) == [unsaved]
    first, second = sign_out(tab, True, False)
    assert first == unsaved and "cannot be reached to end this sign-in" in second
    tab.page.unroute("**/api/v1/**")
    tab.wait_until_saved()
    assert copy.read() == {"main.py": "# kept\n# as set"} and is_live(school, token)

    tab.page.route("**/api/v1/**", lambda route: route.abort())
    tab.type_at_start(f"# {SECRET}\n")
    sign_out(tab, True, True)
    expect(tab.page.get_by_role("button", name="Sign in", exact=True)).to_be_visible()
    left = tab.page.evaluate(ALL_STORED)
    assert not [each for each in (SECRET, "# kept", token) if each in left]
    assert tab.errors == []


def test_signing_out_during_a_run_ends_it_and_keeps_what_it_has_saved(new_profile, school):
    lesson = make_lesson(school, source=TRAINING)
    copy = at_home(school, lesson, "Di")
    tab = join(new_profile(), lesson, "Di")
    tab.start()
    tab.wait_for_output("going")
    tab.type_at_start(f"# {SECRET}\n")
    choose(tab, "Sign out")
    expect(tab.page.get_by_role("button", name="Sign in", exact=True)).to_be_visible()
    assert not seated(school) and "going" not in tab.output
    assert SECRET not in tab.page.evaluate(ALL_STORED) and SECRET in copy.read()["main.py"]
    assert {file["path"] for file in copy.own().json()["files"]} == {"main.py", "model.pt"}
    assert tab.errors == []


def test_edits_that_a_password_reset_left_unsaved_are_saved_after_signing_in_again(new_profile, school):
    lesson = make_lesson(school, source="# as set\n\n\n")
    tab = join(new_profile(python=False), lesson, "Eve")
    tab.wait_until_saved()
    eve = members(school, lesson)["Eve"]["person"]
    tab.page.route("**/api/v1/projects/*", lambda route: route.abort())
    tab.type_at_start("# before the reset\n")
    home = open_as(
        new_profile(python=False), school.http.post(f"/api/v1/people/{eve}/reset").json()["urls"][0]
    )
    home.dialog.get_by_label("New password").fill("another one")
    press(home, "Save")
    expect(home.name).to_have_text("Week 1")
    home.page.locator(".cm-line").last.click()
    home.page.keyboard.insert_text("# from home")
    home.wait_until_saved()

    tab.page.unroute("**/api/v1/projects/*")
    come_back(tab)
    expect(tab.page.get_by_role("region", name="Account")).to_contain_text("has ended here")
    tab.type_at_start("# after it\n")
    expect(tab.save).to_have_text("Not saved")
    tab.page.reload()
    expect(tab.editor).to_contain_text("# after it")
    press(tab, "Sign in again", tab.page)
    submit(tab, "Eve", "another one", verb="Sign in")
    tab.wait_until_saved()
    expect(person(tab)).to_have_text("Eve")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    copy = Writer(school, Stranger(school).join(lesson, "Eve", "another one"), f"{lesson['id']}-{eve}")
    assert copy.read() == {"main.py": "# after it\n# before the reset\n# as set\n\n\n# from home"}
    assert tab.errors == home.errors == []
