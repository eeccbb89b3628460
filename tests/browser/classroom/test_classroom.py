"""A lesson on a plain-http network, and a public server behind a TLS proxy under a path."""

import csv
import io
import zipfile

import pytest
from playwright.sync_api import expect

from browser.app import test_access
from browser.classroom.steps import bar, check_access, open_as, press
from browser.tab import Tab
from support.people import PASSWORD, make_link, secret_of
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
    press(teacher, "People")
    press(teacher, "Lessons")
    press(teacher, "Make a lesson from this project")
    expect(teacher.dialog.get_by_label("Instructions")).to_have_value("Make the loss fall.")
    teacher.dialog.get_by_text("2 files from").click()
    teacher.dialog.get_by_label("solution.py").uncheck()
    check_access(teacher)
    teacher.page.mouse.click(2, 2)
    expect(teacher.dialog.get_by_label("solution.py")).not_to_be_checked()
    press(teacher, "Make the lesson")
    link = teacher.dialog.get_by_label("The link to hand out").input_value()

    student = open_as(without_jspi(new_profile(color_scheme="dark", **test_access.PHONE), school), link)
    assert not student.page.evaluate("isSecureContext")
    student.dialog.get_by_label("Your name").fill(NAME)
    student.dialog.get_by_label("Password").fill(PASSWORD)
    check_access(student)
    press(student, "Join")
    expect(student.dialog).to_contain_text("Make the loss fall.")
    press(student, "Go to my copy")
    expect(student.name).to_have_text("Week 1")
    student.type_at_start("# mine\n")
    student.wait_until_saved()
    student.page.goto("about:blank")
    student.page.goto(link)
    with student.page.expect_request("**/api/v1/account") as asked:
        student.page.reload()
    token = asked.value.headers["authorization"].removeprefix("Bearer ")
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

    log = school.output.replace(school.link, "")
    assert '"event": "handed_in"' in log and "/class" in log
    assert not [each for each in (token, PASSWORD, school.token, link.partition("=")[2]) if each in log]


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
