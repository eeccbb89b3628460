"""Kept runs when their project changes its home: to the server, to a restored one, and to a new one."""

import subprocess

import pytest
from playwright.sync_api import expect

from browser.classroom.steps import choose, join, person, signed_out, submit
from browser.compare.test_compare import on_server, run_again, wait_for_stored
from browser.projects.computers import Student
from browser.projects.test_moving_in import TRAIN, old_browser
from browser.tab import Tab
from support.people import Stranger, make_link
from support.server import TORCHYARD, Server, checkout_environment, wait_until

SCRIPT = "import ui\nfor step in range(5):\n    ui.log('loss', 1 / (step + 1))\n"


def signed_in(server, name):
    (someone := Stranger(server)).sign_in(name)
    return someone


def whole_runs(someone):
    """How many of their projects' runs the server has the lines and the code of."""
    return sum(someone("GET", f"{run['path']}/{run['id']}").status_code == 200 for run in on_server(someone))


@pytest.mark.long
def test_runs_move_to_the_server_with_their_projects_open_or_not(server, new_profile):
    ann = Student(server, new_profile, "Ann who moves")
    dan = Student(server, new_profile, "Dan who moves", ann.lesson)
    tab = Tab(old_browser(new_profile, ann, dan, python=True), server.url)
    for project in (TRAIN, "notes.py"):
        tab.choose(project)
        expect(tab.name).to_have_text(project)
        tab.type_at_start(SCRIPT)
        run_again(tab, 1)
        tab.wait_until_saved("in this browser")
    wait_for_stored(tab, 2)
    assert on_server(ann.person) == []

    tab.page.get_by_title("Examples and your projects").click()
    tab.dialog.get_by_role("button", name="Move to the server").click()
    tab.dialog.get_by_label("All of them").check()
    tab.dialog.get_by_role("button", name="Move 3 projects").click()
    wait_until(lambda: whole_runs(ann.person) == 2)
    expect(tab.page.get_by_role("button", name="Runs 1")).to_be_visible()
    assert len({run["path"] for run in on_server(ann.person)}) == 2 and not tab.errors


@pytest.mark.long
def test_runs_outlast_a_lost_server_and_a_restore_of_an_older_backup(new_profile, tmp_path):
    def serve(folder, port=0):
        return Server("--data-dir", str(tmp_path / folder), port=port)

    def command(name, folder):
        arguments = [*TORCHYARD, name, tmp_path / "backup.zip", "--data-dir", tmp_path / folder]
        subprocess.run(arguments, env=checkout_environment(), check=True)

    with serve("lost") as server:
        lesson, port = make_link(server, "lessons", files={"main.py": SCRIPT}), server.port
        tab = join(new_profile(), lesson, "Ann", own=True)
        tab.type_at_start("# mine\n")
        run_again(tab, 1)
        ann = signed_in(server, "Ann")
        wait_until(lambda: whole_runs(ann) == 1)

    with serve("new", port) as server:
        tab.page.goto(make_link(server, "lessons", title="Week 2", files={"main.py": ""})["urls"][0])
        submit(tab, "Ann", own=True)
        expect(tab.name).to_have_text("Week 2")
        ann = signed_in(server, "Ann")
        wait_until(lambda: whole_runs(ann) == 1)
        command("backup", "new")
        tab.choose("Week 1")
        expect(tab.page.get_by_role("button", name="Runs 1")).to_be_visible()
        run_again(tab, 2)
        wait_until(lambda: whole_runs(ann) == 2)
        tab.choose("Week 2")
        expect(tab.name).to_have_text("Week 2")

    command("restore", "restored")
    with serve("restored", port) as server:
        ann = signed_in(server, "Ann")
        assert whole_runs(ann) == 1
        tab.page.reload()
        expect(person(tab)).to_have_text("Ann")
        tab.wait_until_saved()
        choose(tab, "Sign out")
        signed_out(tab)
        assert whole_runs(ann) == 2
