"""Students who share a browser, move between browsers, and lose lessons."""

import json

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import (
    ALL_STORED,
    SECRET,
    bar,
    check_access,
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
    remove,
    signed_out,
    submit,
    token_of,
)
from browser.tab import PATIENCE_MS
from support.people import PASSWORD, Stranger, make_link, seated, secret_of
from support.server import Server


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with Server("--data-dir", str(tmp_path_factory.mktemp("school"))) as running:
        yield running


def reopened(new_profile, profile, address):
    """Closing a browser keeps its storage, and drops the cookies that have no date."""
    state = profile.storage_state(indexed_db=True)
    state["cookies"] = [each for each in state["cookies"] if each["expires"] > 0]
    profile.close()
    profile = new_profile(python=False, storage_state=state)
    return profile, open_as(profile, address)


@pytest.mark.parametrize(
    "state", ["live", *(pytest.param(each, marks=pytest.mark.long) for each in ("revoked", "removed"))]
)
def test_a_second_student_is_never_the_first(new_profile, school, state):
    first, profile = make_lesson(school), new_profile(python=False)
    ann, dan = f"Ann {state}", f"Dan {state}"
    anns = join(profile, first, ann)
    anns.type_at_start(f"# {SECRET}\n")
    anns.wait_until_saved()
    token = token_of(anns)
    if state == "revoked":
        school.http.delete(f"/api/v1/links/{first['id']}")
    if state == "removed":
        remove(school, first, ann)

    lesson = first if state == "removed" else make_lesson(school, "Week 2")
    tab = open_as(profile, lesson["urls"][0])
    expect(tab.dialog).to_contain_text(f"{ann} is signed in here")
    expect(tab.dialog).to_contain_text(f"signs {ann} out")
    submit(tab, ann, "a wrong guess")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("not the password")
    submit(tab, ann, "")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("has a password")
    submit(tab, dan)
    for each in (tab, anns):
        expect(person(each)).to_have_text(dan)
    expect(tab.editor).to_have_text("# as set")
    hand_in(tab)

    handed_in = {name for name, each in members(school, lesson).items() if each["hand_ins"]}
    assert handed_in == {dan} and not is_live(school, token)
    assert SECRET not in tab.page.evaluate(ALL_STORED) + anns.page.evaluate(ALL_STORED)
    assert tab.errors == anns.errors == []


@pytest.mark.long
def test_signing_out_leaves_the_next_student_nothing_and_loses_nothing(new_profile, school):
    lesson, profile = make_lesson(school), new_profile(python=False)
    tab = join(profile, lesson, "Ann Out")
    token = token_of(tab)
    other, away = open_as(profile, school.url), open_as(profile, school.url)
    expect(person(away)).to_have_text("Ann Out")
    press(tab, "Hand in", bar(tab))
    tab.dialog.get_by_label("A note").fill(SECRET)
    tab.page.keyboard.press("Escape")
    for each in (other, away):
        each.page.evaluate(
            "(value) => sessionStorage['torchyard.prompt'] = JSON.stringify({version: 1, value})", [SECRET]
        )
    away.page.goto(f"{school.url}/api/v1/health")
    share = Stranger(school, Authorization=f"Bearer {token}")(
        "POST", "shares", {"files": {"main.py": ""}}
    ).json()
    press(tab, "Share", tab.page)
    press(tab, "Your links")
    press(tab, "Add those from other sign-ins")
    expect(tab.dialog.get_by_role("listitem")).to_have_count(1)
    tab.page.keyboard.press("Escape")

    tab.type_at_start(f"# {SECRET}\n")
    choose(tab, "Sign out")
    signed_out(tab)
    away.page.go_back()
    for each in (tab, other, away):
        signed_out(each)
        left = each.page.evaluate(ALL_STORED)
        assert not [it for it in (SECRET, "Ann Out", token, share["id"]) if it in left]
    assert not is_live(school, token)

    dan = join(profile, lesson, "Dan Out")
    expect(dan.editor).to_have_text("# as set")
    hand_in(dan)
    assert SECRET not in dan.page.evaluate(ALL_STORED)
    roll = members(school, lesson)
    dans = Stranger(school, Authorization=f"Bearer {token_of(dan)}")
    anns_copy = f"projects/{lesson['id']}-{roll['Ann Out']['person']}"
    assert dans("GET", anns_copy).status_code == 404
    assert dans("GET", f"{anns_copy}?person={roll['Ann Out']['person']}").status_code == 403
    assert dans("GET", f"lessons/{lesson['id']}/hand-in").json()["files"] == {"main.py": "# as set"}
    assert roll["Ann Out"]["hand_ins"] == []
    dans("DELETE", anns_copy)
    dan.page.get_by_title("Examples and your projects").click()
    expect(dan.dialog.get_by_text("Week 1", exact=True)).to_have_count(1)
    dan.page.keyboard.press("Escape")
    dan.pick("This project", "Delete")
    expect(dan.name).to_have_text("Untitled")
    choose(dan, "Sign out")
    signed_out(dan)
    signed_out(tab)

    press(tab, "Sign in", tab.page)
    check_access(tab)
    submit(tab, "ann out", verb="Sign in")
    expect(tab.editor).to_contain_text(SECRET)
    expect(person(other)).to_have_text("Ann Out")
    assert tab.errors == other.errors == away.errors == dan.errors == []


@pytest.mark.long
def test_a_sign_in_outlasts_a_tab_but_not_the_browser_unless_the_computer_is_theirs(new_profile, school):
    lesson, profile = make_lesson(school), new_profile(python=False)
    tab = join(profile, lesson, "Lab")
    tab.type_at_start(f"# {SECRET}\n")
    tab.wait_until_saved()
    assert token_of(tab) not in tab.page.evaluate(ALL_STORED)
    tab.page.close()
    expect(person(open_as(profile, school.url))).to_have_text("Lab")

    profile, tab = reopened(new_profile, profile, school.url)
    signed_out(tab)
    assert SECRET not in tab.page.evaluate(ALL_STORED)
    join(profile, lesson, "Lab", own=True)
    profile, tab = reopened(new_profile, profile, school.url)
    expect(person(tab)).to_have_text("Lab")
    expect(tab.editor).to_contain_text(SECRET)


@pytest.mark.long
def test_a_personal_link_asks_first_and_ends_with_signing_out(new_profile, school):
    lesson, profile = make_lesson(school), new_profile(python=False)
    ada = Stranger(school).join(lesson, "Ada")
    ada("POST", f"lessons/{lesson['id']}/hand-in", {"files": {"main.py": "# by Ada"}})
    (personal,) = school.http.post(f"/api/v1/links/{lesson['id']}/members/{ada.id}/token").json()["urls"]
    teacher = open_as(profile, f"{school.url}/examples/curve_fit#token={school.token}")
    expect(person(teacher)).to_have_text("[owner]")

    tab = open_as(profile, personal)
    expect(tab.dialog).to_contain_text("To be the owner again")
    check_access(tab)
    press(tab, "Stay as the owner")
    assert (
        "#" not in tab.page.url and person(tab).text_content() == person(teacher).text_content() == "[owner]"
    )
    tab.page.goto(personal)
    press(tab, "Sign in as Ada")
    expect(tab.editor).to_have_text("# by Ada")
    expect(person(teacher)).to_have_text("Ada")

    teacher.page.goto(school.link)
    press(teacher, "Sign in as the owner")
    expect(person(tab)).to_have_text("[owner]")
    tab.page.goto(personal)
    expect(tab.notice("signs nobody in any more")).to_be_visible()
    tab.page.goto(f"{school.url}/#join={secret_of(lesson)}x")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("may be mistyped")
    assert tab.errors == teacher.errors == []


@pytest.mark.long
def test_a_member_from_before_passwords_chooses_one_and_the_teacher_resets_it(new_profile, school):
    lesson = make_lesson(school)
    old = Stranger(school).join(lesson, "Olga")
    stored = [{"name": "torchyard.token", "value": json.dumps({"version": 1, "value": old.token})}]
    state = {"cookies": [], "origins": [{"origin": school.url, "localStorage": stored}]}
    tab = open_as(new_profile(python=False, storage_state=state), school.url)
    press(tab, "Choose a password", tab.page)
    expect(tab.dialog.get_by_label("Your name")).not_to_be_editable()
    tab.dialog.get_by_label("New password").fill("my first one")
    press(tab, "Save")
    press(tab, "Done")
    choose(tab, "Change your password")
    tab.dialog.get_by_label("Present password").fill("my first one")
    tab.dialog.get_by_label("New password").fill(PASSWORD)
    check_access(tab)
    press(tab, "Save")
    press(tab, "Done")
    assert token_of(tab) == old.token and Stranger(school).sign_in("Olga").json()["id"] == old.id

    teacher = open_as(new_profile(python=False), f"{school.url}/class#token={school.token}")
    press(teacher, "People")
    press(teacher, "Reset password of Olga")
    link = teacher.dialog.get_by_label("For Olga alone").input_value()
    check_access(teacher)
    teacher.page.goto(link)
    expect(teacher.dialog).to_contain_text("signs the owner out")
    home = open_as(new_profile(python=False), link)
    home.dialog.get_by_label("New password").fill("a third one")
    press(home, "Save")
    expect(home.name).to_have_text("Week 1")
    home.page.goto(link)
    expect(home.dialog.get_by_role("alert")).to_contain_text("has been used")

    come_back(tab)
    press(tab, "Sign in again", tab.page)
    submit(tab, "Olga", "a third one", verb="Sign in")
    expect(bar(tab)).to_contain_text("Olga")
    assert tab.errors == teacher.errors == home.errors == []


@pytest.mark.long
def test_a_guest_is_told_of_a_removal_and_of_a_deleted_lesson_on_a_public_server(new_profile, tmp_path):
    with Server("--public", "--data-dir", str(tmp_path)) as public:
        link, tab = make_link(public, title="Study group"), open_as(new_profile(python=False), public.url)
        tab.page.goto(link["urls"][0])
        submit(tab, "Gus", "")
        expect(person(tab)).to_have_text("Gus")
        remove(public, link, "Gus")
        come_back(tab)
        expect(bar(tab)).to_contain_text("removed you from “Study group”")

        lesson = make_lesson(public)
        tab.page.goto(lesson["urls"][0])
        press(tab, "Continue as Gus")
        expect(tab.editor).to_have_text("# as set")
        public.http.delete(f"/api/v1/links/{lesson['id']}?forget=true")
        tab.page.reload()
        expect(bar(tab)).to_contain_text("deleted this lesson")
        expect(tab.editor).to_have_text("# as set")
        expect(tab.page.get_by_role("alert")).to_have_count(0)


@pytest.mark.long
def test_hand_ins_say_what_happened_and_a_removal_ends_only_that_lesson(new_profile, school):
    first, second = (
        make_lesson(school, "Week 1", "print('going')\ndef update(): pass"),
        make_lesson(school, "Week 2"),
    )
    home = Stranger(school).join(first, "Bea", PASSWORD).join(second, "Bea", PASSWORD)
    tab = join(new_profile(viewport={"width": 768, "height": 1024}), first, "Bea")
    expect(bar(tab).get_by_text("Bea")).to_be_visible()
    asked, queued = [], {"place": 1, "detail": "You are number 1 in the queue.", "state": "queued"}

    def keep_waiting(route):
        asked.append(route)
        if len(asked) == 1:
            route.fulfill(status=202, json=queued)

    tab.page.route("**/api/v1/runs", keep_waiting)
    tab.start()
    expect(tab.state).to_have_text("queued", timeout=PATIENCE_MS)
    hand_in(tab, "Still waiting.")
    home("POST", f"lessons/{first['id']}/hand-in", {"files": {"main.py": "# better"}})
    press(tab, "Hand in", bar(tab))
    expect(tab.dialog).to_contain_text(
        "came from another browser or sign-in. It differs from this in main.py"
    )
    expect(tab.dialog.get_by_label("A note")).to_have_value("")
    press(tab, "Cancel")
    handed_in = members(school, first)["Bea"]["hand_ins"]
    assert [(each["run"], each["note"]) for each in handed_in] == [("none", ""), ("queued", "Still waiting.")]

    asked[1].continue_()
    tab.wait_for_output("going")
    remove(school, first, "Bea")
    assert not seated(school)
    come_back(tab)
    tab.wait_for_end("stopped")
    expect(bar(tab)).to_contain_text("removed you from “Week 1”")
    expect(bar(tab).get_by_role("button", name="Hand in")).to_have_count(0)
    check_access(tab)
    press(tab, "Go to Week 2", bar(tab))
    expect(tab.editor).to_have_text("# as set")
    hand_in(tab)
    assert home("GET", f"lessons/{second['id']}/hand-in").json()["files"] == {"main.py": "# as set"}
    assert tab.errors == []
