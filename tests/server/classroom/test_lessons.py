"""Lessons by REST, on SQLite and on PostgreSQL."""

import base64
import csv
import io
import zipfile

import pytest
from PIL import Image

from support.databases import PostgreSQL
from support.echo import echo_server
from support.people import Stranger, make_link, problem

DATA = {"base64": base64.b64encode(bytes(range(256)) * 1000).decode()}
EXERCISE = {"files": {"main.py": "lr = ...\n", "data/x.bin": DATA}, "entry": "main.py", "args": ["--fast"]}
LOSS = {"name": "loss", "steps": [0, 1], "values": ["NaN", -0.25], "logged": 2}
LIMITS = {
    "HAND_IN_MIB": 100_000 / 2**20,
    "PERSON_HAND_INS_MIB": 0.25,
    "HAND_INS_A_MINUTE": 100,
    "STORE_MIB": 2,
}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def options(request, tmp_path_factory):
    common = {"data_dir": tmp_path_factory.mktemp("lessons"), "limits": LIMITS}
    if request.param == "sqlite":
        yield common
    else:
        with PostgreSQL() as database:
            yield {**common, "database_url": database.new_database()}


@pytest.fixture(scope="module")
def school(options):
    with echo_server(**options) as running:
        yield running


@pytest.fixture
def lesson(school):
    made = make_link(school, "lessons", instructions="Choose lr.", **EXERCISE)
    yield made
    school.http.delete(f"/api/v1/links/{made['id']}?forget=true")


def hand_in(student, lesson, files=(), **fields):
    work = {**EXERCISE, "files": {**EXERCISE["files"], **dict(files)}, **fields}
    return student("POST", f"lessons/{lesson['id']}/hand-in", work)


def members(school, lesson):
    return school.http.get(f"/api/v1/links/{lesson['id']}").json()["members"]


def test_hand_ins_outlast_revoking_and_a_restart_and_all_are_kept(school, options, lesson):
    ada, path = Stranger(school).join(lesson, "Ada"), f"lessons/{lesson['id']}"
    assert ada("GET", f"{path}/exercise").json() == EXERCISE
    for rate in range(1, 8):
        assert hand_in(ada, lesson, {"main.py": f"lr = {rate}"}, charts=[LOSS]).json()["number"] == rate
    assert ada("GET", "me").json()["lessons"][0]["hand_in"]["number"] == 7
    assert ada("GET", f"{path}/hand-in").json()["files"] == {"main.py": "lr = 7", "data/x.bin": DATA}
    school.http.delete(f"/api/v1/links/{lesson['id']}")

    with echo_server(**options) as again:
        (member,) = members(again, lesson)
        assert [(each["number"], each["changed"], each["last"]) for each in member["hand_ins"]] == [
            (number, ["main.py"], {"loss": -0.25}) for number in range(7, 0, -1)
        ]
        work = again.http.get(f"/api/v1/{path}/hand-ins/{ada.id}/2").json()
        assert (work["files"]["main.py"], work["charts"], work["args"]) == ("lr = 2", [LOSS], ["--fast"])
        assert again.http.get(f"/api/v1/{path}/hand-ins/{ada.id}/8").status_code == 404
        archive = zipfile.ZipFile(io.BytesIO(again.http.get(f"/api/v1/{path}/work.zip?all=true").content))
        assert {name: archive.read(name) for name in archive.namelist() if name.endswith("main.py")} == {
            "Ada/code/main.py": b"lr = 7",
            **{f"Ada/earlier/{number}/code/main.py": b"lr = %d" % number for number in range(1, 7)},
        }
        assert again.http.get("/api/v1/links").json()[0]["urls"][0][-19:] == lesson["urls"][0][-19:]


def test_a_student_at_the_limit_is_refused_and_only_the_owner_can_choose_to_drop_the_oldest(
    school, options, lesson
):
    ada, large = Stranger(school).join(lesson, "Ada"), {"main.py": "#" * 90_000}
    *taken, refused = (hand_in(ada, lesson, large) for _ in range(3))
    assert all(each.is_success for each in taken) and "TORCHYARD_PERSON_HAND_INS_MIB" in refused.text
    with echo_server(**{**options, "limits": {**LIMITS, "HAND_INS_KEPT": 2}}) as thrifty:
        hand_in(Stranger(thrifty, **ada.headers), lesson, large)
    assert [each["number"] for each in members(school, lesson)[0]["hand_ins"]] == [3, 2]


def test_a_file_is_unchanged_whether_it_comes_as_text_or_in_base64(school):
    def binary(text):
        return {"base64": base64.b64encode(text.encode()).decode()}

    table = "\ufeffé,1\r\n" * 20_000  # over the limit of what a student may change
    files = {"main.py": "", "a.csv": table, "b.csv": binary(table), "c.csv": "1", "d.csv": binary("1")}
    lesson = make_link(school, "lessons", files=files)
    ada, path = Stranger(school).join(lesson, "Ada"), f"lessons/{lesson['id']}/hand-in"
    work = {"main.py": "", "a.csv": binary(table), "b.csv": table, "c.csv": binary("2"), "d.csv": "2"}
    assert ada("POST", path, {"files": work}).status_code == 201
    taken = ada("GET", path).json()
    assert taken["changed"] == ["c.csv", "d.csv"]
    assert taken["files"] == files | {"c.csv": binary("2"), "d.csv": "2"}
    school.http.delete(f"/api/v1/links/{lesson['id']}?forget=true")


def test_students_see_only_their_own_lesson_and_work(school, lesson):
    ada, ben = Stranger(school).join(lesson, "Ada"), Stranger(school).join(lesson, "Ben")
    outsider = Stranger(school).join(make_link(school), "Cy")
    hand_in(ada, lesson)
    assert problem(ben("GET", f"lessons/{lesson['id']}/hand-in")) == (404, "no-such-hand-in")
    assert problem(outsider("GET", f"lessons/{lesson['id']}/exercise")) == (404, "no-such-lesson")
    assert problem(hand_in(outsider, lesson)) == (404, "no-such-lesson")


def test_a_refused_hand_in_names_its_fault_and_keeps_the_earlier_one(school, lesson):
    ada = Stranger(school).join(lesson, "Ada")
    hand_in(ada, lesson, note="first")
    for field, fault in {
        "files.../x": {"files": {"../x": ""}},
        "files./x": {"files": {"/x": ""}},
        "files.model.pt": {"files": {"model.pt": DATA}},
        "entry": {"entry": "other.py"},
        "note": {"note": "\0"},
        "charts.0": {"charts": [{**LOSS, "values": [1]}]},
        "pictures.0": {"pictures": [{"base64": "AAAA"}]},
    }.items():
        assert hand_in(ada, lesson, **fault).json()["field"] == field
    school.http.patch(f"/api/v1/links/{lesson['id']}", json={"closed": True})
    assert problem(hand_in(ada, lesson)) == (409, "lesson-closed")
    assert [each["note"] for each in members(school, lesson)[0]["hand_ins"]] == ["first"]


def test_a_store_that_shares_have_filled_still_takes_hand_ins(school, lesson):
    ada, shares = Stranger(school).join(lesson, "Ada"), []
    while (answer := ada("POST", "shares", {"files": {"main.py": "#" * 80_000}})).is_success:
        shares.append(answer.json()["id"])
    assert problem(answer) == (507, "store-full")
    assert hand_in(ada, lesson, {"main.py": "#" * 90_000}).status_code == 201
    for share in shares:
        ada("DELETE", f"shares/{share}")


def test_exports_keep_names_as_text_and_paths_inside_their_folders(school, lesson):
    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    picture = {"title": "../canvas", "base64": base64.b64encode(png.getvalue()).decode()}
    awkward = {"C:/a.py": "1", "A.py": "2", "a.py": "3", "nul.txt": "4", ".. /b": "5", ".git/config": "6"}
    for name in ("=1+1", "007", "../../x", 'Zoë, "Z"', "CON", "table.csv", "May 5"):
        student = Stranger(school).join(lesson, name)
        assert hand_in(
            student, lesson, awkward, note="@SUM(A1)\nx", charts=[LOSS], pictures=[picture]
        ).is_success
    Stranger(school).join(lesson, "Absent")

    table = school.http.get(f"/api/v1/lessons/{lesson['id']}/table.csv").content
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))}
    assert set(rows) == {"'=1+1", "'007", "'../../x", 'Zoë, "Z"', "CON", "table.csv", "'May 5", "Absent"}
    assert (rows["CON"]["note"], rows["CON"]["last loss"]) == ("'@SUM(A1)\nx", "-0.25")
    assert (rows["Absent"]["hand-ins"], rows["Absent"]["last loss"]) == ("0", "")

    archive = zipfile.ZipFile(io.BytesIO(school.http.get(f"/api/v1/lessons/{lesson['id']}/work.zip").content))
    assert archive.testzip() is None and archive.read("table.csv") == table
    assert {name.partition("/")[0] for name in archive.namelist()} == {
        *("=1+1", "007", ".._.._x", "Zoë, _Z_", "_CON", "table (2).csv", "May 5", "table.csv")
    }
    assert {name.removeprefix("007/") for name in archive.namelist() if name.startswith("007/")} == {
        *(f"code/{path}" for path in ("main.py", "data/x.bin", "C_/a.py", "A.py", "a (2).py", "_nul.txt")),
        *("code/.._/b", "code/_git/config", "note.txt", "charts.csv", "pictures/.._canvas.png", "about.json"),
    }
    assert archive.read("007/code/data/x.bin") == base64.b64decode(DATA["base64"])
