"""A lesson on a plain-http network, and a public server behind a TLS proxy under a path."""

import csv
import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from browser.app import test_access
from browser.tab import Tab
from support.people import Stranger, make_link, secret_of
from support.proxy import free_port, tls_proxy
from support.server import Server

EXERCISE = """
    import torch, ui

    ui.clear("#204060")
    for step in range(5000):
        ui.log("loss", float("nan") if step == 77 else 9.0 if step == 1234 else 1 / (step + 1))
    print("sum", torch.ones(3).sum().item())
"""
NAME = "=Zoë <b>"


def press(tab, name, within=None):
    (within or tab.dialog).get_by_role("button", name=name, exact=True).click()


def check_access(tab):
    assert test_access.findings(tab) == []


def bar(tab):
    return tab.page.get_by_role("region", name="Lesson")


def open_as(profile, address):
    tab = Tab(profile, address)
    tab.page.on("dialog", lambda question: question.accept())
    return tab


def download(tab, button):
    with tab.page.expect_download() as file:
        press(tab, button)
    return file.value.path().read_bytes()


def without_jspi(profile, server):
    worker = server.http.get(f"/runtime/{server.health['build']}/worker.js").text
    source = "delete WebAssembly.Suspending; delete WebAssembly.promising;" + worker
    profile.route("**/worker.js", lambda route: route.fulfill(content_type="text/javascript", body=source))
    return profile


@pytest.fixture
def school(tmp_path):
    with Server("--data-dir", str(tmp_path), "--log", "-", TORCHYARD_ALLOWED_HOSTS="school.test") as running:
        yield running


def test_a_lesson_from_making_to_export_without_a_secure_context_or_jspi(new_profile, school):
    teacher = open_as(
        new_profile(python=False), f"http://school.test:{school.port}/class#token={school.token}"
    )
    expect(teacher.dialog).to_contain_text("No lessons yet")
    teacher.open(EXERCISE, solution="answer = 42")
    expect(teacher.name).to_contain_text("main.py")
    press(teacher, "Make a lesson from this project")
    teacher.dialog.get_by_label("Title").fill("Week 1")
    teacher.dialog.get_by_label("Instructions").fill("Make the loss fall.")
    teacher.dialog.get_by_text("2 files from").click()
    teacher.dialog.get_by_label("solution.py").uncheck()
    check_access(teacher)
    press(teacher, "Make the lesson")
    link = teacher.dialog.get_by_label("The link to hand out").input_value()

    student = open_as(without_jspi(new_profile(color_scheme="dark", **test_access.PHONE), school), link)
    assert not student.page.evaluate("isSecureContext")
    student.dialog.get_by_label("Your name").fill(NAME)
    check_access(student)
    press(student, "Join")
    expect(student.dialog).to_contain_text("Make the loss fall.")
    press(student, "Go to my copy")
    expect(student.name).to_have_text("Week 1")
    student.type_at_start("# mine\n")
    student.wait_until_saved()
    student.page.goto("about:blank")
    student.page.goto(link)
    press(student, "Continue")
    expect(student.editor).to_contain_text("# mine")
    assert "sum 3.0" in student.run()
    check_access(student)
    press(student, "Hand in", bar(student))
    student.dialog.get_by_label("A note").fill("It fell.")
    check_access(student)
    press(student, "Hand in")
    press(student, "Done")
    expect(bar(student)).to_contain_text("Handed in")

    expect(teacher.dialog.get_by_role("row", name=NAME)).to_contain_text("finished1 file0.0002It fell.")
    check_access(teacher)
    (row,) = csv.DictReader(io.StringIO(download(teacher, "Export CSV").decode("utf-8-sig")))
    assert (row["name"], row["note"], float(row["last loss"])) == (f"'{NAME}", "It fell.", 1 / 5000)
    archive = zipfile.ZipFile(io.BytesIO(download(teacher, "Export zip")))
    files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert files["code/main.py"].startswith(b"# mine\n") and "code/solution.py" not in files
    assert b'77.0,"NaN"' in files["charts.csv"] and b"1234.0,9.0" in files["charts.csv"]
    assert files["pictures/canvas.png"].startswith(b"\x89PNG") and b"sum 3.0" in files["output.txt"]
    press(teacher, NAME)
    expect(teacher.dialog.get_by_role("region", name="Code")).to_contain_text("# mine")
    expect(teacher.dialog.locator(".chart canvas").first).to_be_visible()
    check_access(teacher)
    press(teacher, "Open as a project")
    expect(teacher.editor).to_contain_text("# mine")

    press(teacher, "Class", teacher.page)
    press(teacher, "Runs")
    expect(teacher.dialog.get_by_role("row", name=NAME)).to_contain_text("resting")
    check_access(teacher)
    press(teacher, f"Stop the run of {NAME}")
    expect(teacher.dialog).to_contain_text("Nothing is running")
    press(teacher, "Activity")
    expect(teacher.dialog).to_contain_text("owner stopped this run")
    check_access(teacher)
    press(teacher, "Lessons")
    press(teacher, "Week 1")
    press(teacher, "Revoke")
    expect(teacher.dialog.get_by_text("revoked", exact=True)).to_be_visible()
    student.start()
    expect(student.notice("revoked your access")).to_be_visible()
    assert teacher.errors == student.errors == []

    token = json.loads(student.page.evaluate("localStorage['torchyard.token']"))["value"]
    log = school.output.replace(school.link, "")
    assert '"event": "handed_in"' in log and "/class" in log
    assert not [each for each in (token, school.token, link.partition("=")[2]) if each in log]


def test_a_personal_link_restores_a_hand_in_and_a_shared_browser_keeps_students_apart(new_profile, server):
    lesson = make_link(server, "lessons", files={"main.py": "# as set"})
    ada = Stranger(server).join(lesson, "Ada")
    ada("POST", f"lessons/{lesson['id']}/hand-in", {"files": {"main.py": "# by Ada"}})
    (personal,) = server.http.post(f"/api/v1/links/{lesson['id']}/members/{ada.id}/token").json()["urls"]
    tab = open_as(new_profile(python=False), personal)
    expect(tab.editor).to_have_text("# by Ada")
    assert "#" not in tab.page.url

    tab.page.goto(lesson["urls"][0])
    press(tab, "I am someone else")
    tab.dialog.get_by_label("Your name").fill("Ben")
    tab.page.keyboard.press("Enter")
    expect(bar(tab)).to_contain_text("Ben")
    expect(tab.editor).to_have_text("# as set")
    bar(tab).get_by_title("The lesson's instructions").click()
    press(tab, "Sign out")
    expect(bar(tab)).to_be_hidden()
    tab.page.goto(f"{server.url}/#join={secret_of(lesson)}x")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("may be mistyped")
    assert tab.errors == []


@pytest.mark.long
def test_a_visitor_runs_through_a_tls_proxy_under_a_path(new_profile, tmp_path):
    port = free_port()
    site = f"https://school.test:{port}/torch"
    with (
        Server("--public", "--url", site, "--data-dir", str(tmp_path / "data")) as server,
        tls_proxy(tmp_path, port, server),
    ):
        profile = new_profile(ignore_https_errors=True)
        visitor = Tab(profile, f"{site}/examples/curve_fit")
        expect(visitor.editor).to_contain_text("Fit a curve")
        assert "sum 3.0" in visitor.run(EXERCISE)
        assert visitor.page.url == f"{site}/"
        (run,) = server.http.get("/api/v1/seats").json()["runs"]
        assert run["role"] == "visitor"
        policy = visitor.page.evaluate(
            f"fetch('sandbox/{run['id']}').then((it) => it.headers.get('content-security-policy'))"
        )
        assert f"wss{site.removeprefix('https')}/api/v1/runs/{run['id']}/socket" in policy

        lesson = make_link(server, "lessons", files={"main.py": "# as set"})
        visitor.page.goto(f"{site}/#join={secret_of(lesson)}")
        visitor.dialog.get_by_label("Your name").fill("Ada")
        press(visitor, "Join")
        expect(visitor.editor).to_have_text("# as set")
        share = server.http.post("/api/v1/shares", json={"files": {"main.py": "# shared"}}).json()["id"]
        for page in ("s", "embed"):
            visitor.page.goto(f"{site}/{page}/{share}")
            expect(visitor.page.get_by_role("button", name="Run").first).to_be_visible()
        assert visitor.errors == []
        profile.close()

    requests = [line.split('"')[1:3] for line in (tmp_path / "access.log").read_text().splitlines()]
    assert ("/socket" in str(requests), "/exchange" in str(requests)) == (True, False)
    assert [asked for asked, answer in requests if " /torch/" not in asked and "favicon" not in asked] == []
    assert secret_of(lesson) not in str(requests)
