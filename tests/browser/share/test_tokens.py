"""A token in what a run shows stays out of links and hand-ins. web/tests/projects/secrets.test.ts has each hiding place."""

import base64
import json

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import bar, press
from browser.projects.computers import Student
from browser.prompt import ask
from browser.reading.lessons import code, notebook
from browser.sharing import make_link, open_share_dialog
from browser.tab import Tab


def having(token):
    """The start of a script whose own text is free of the token."""
    return (
        f"import base64, torch, ui\ntoken = base64.b64decode({base64.b64encode(token.encode())}).decode()\n"
    )


def expect_refusal(tab, where, button="Store and make a link"):
    tab.dialog.get_by_role("button", name=button).click()
    expect(tab.notice(f"{where} would give away your token")).to_be_visible()


def test_a_link_is_refused_for_a_token_in_any_part_of_the_run(tab, server):
    shares = server.http.get("/api/v1/shares").json()
    tab.run(having(server.token) + "ui.inspect(torch.ones(1, requires_grad=True) * 2, name=token)")
    for line, where in (
        ("ui.log(token, 1)", "The inspector"),
        ("ui.select('Key', ['a', token])", "A control"),
        ("for x, letter in enumerate(token): ui.text(9 * x, 20, letter)", "What the run drew"),
    ):
        ask(tab, f"{line}; print(0)")
        open_share_dialog(tab)
        expect_refusal(tab, where)
        expect_refusal(tab, where, "Export as static files")
        tab.page.keyboard.press("Escape")

    open_share_dialog(tab)
    tab.dialog.get_by_label("The recorded run").uncheck()
    expect_refusal(tab, "What the run drew")
    assert server.http.get("/api/v1/shares").json() == shares
    tab.dialog.get_by_label("The preview picture").uncheck()
    share = server.http.get(make_link(tab).replace("/s/", "/api/v1/shares/")).json()
    tab.page.keyboard.press("Escape")
    assert not share["preview"] and not share["recording"]


@pytest.mark.long
def test_a_hand_in_is_refused_for_it_and_a_notebook_keeps_no_picture_of_it(new_profile, server):
    ann = Student(server, new_profile)
    token, lesson = ann.person.token, ann.lesson
    tab = Tab(new_profile(), f"{server.url}/#token={token}&lesson={lesson['id']}")
    expect(tab.name).to_have_text(lesson["title"])
    tab.type_at_start(having(token))
    for line, where in (
        ("print(token)", "What the run printed"),
        ("ui.log(token, 1)", "A chart"),
        ("ui.text(0, 20, token)", "What the run drew"),
    ):
        tab.run()
        ask(tab, f"{line}; print(0)")
        press(tab, "Hand in", bar(tab))
        expect_refusal(tab, where, "Hand in")
        tab.page.keyboard.press("Escape")

    tab.open_files({"a.ipynb": notebook(code(having(token) + "ui.text(0, 20, token)")).encode()})
    tab.run()
    tab.wait_until_saved()
    (output,) = json.loads(tab.export()["a.ipynb"])["cells"][0]["outputs"]
    assert "image/png" not in output["data"] and "left out" in "".join(output["data"]["text/plain"])
