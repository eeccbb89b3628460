"""Passwords, sign-ins and resets, on SQLite and on PostgreSQL. These engines only echo."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.databases import PostgreSQL
from support.echo import echo_server
from support.people import PASSWORD, PROJECT, Stranger, last_words, make_link, problem, seated, secret_of
from support.projects import Writer
from torchyard.classroom import accounts


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def school(request, tmp_path_factory):
    options = {"data_dir": tmp_path_factory.mktemp("accounts"), "limits": {"JOINS_A_MINUTE": 3}}
    if request.param == "sqlite":
        with echo_server(**options) as running:
            yield running
    else:
        with (
            PostgreSQL() as database,
            echo_server(**options, database_url=database.new_database()) as running,
        ):
            yield running


def reset_secret(school, person):
    return school.http.post(f"/api/v1/people/{person.id}/reset").json()["urls"][0].partition("#reset=")[2]


def remove(school, link, person):
    school.http.patch(f"/api/v1/links/{link['id']}/members/{person.id}", json={"removed": True})


def test_a_name_and_password_is_one_person_and_a_wrong_password_is_nobody(school):
    first, second = make_link(school, capacity=1), make_link(school)
    zoe = Stranger(school).join(first, "Zoë Lee", "pässword 1")
    for link in (first, second):
        again = Stranger(school).join(link, " ZOE\u0308  \uff4cee", "pa\u0308ssword 1")
        assert (again.id, again("GET", "me").json()["name"]) == (zoe.id, "Zoë Lee")
        assert again.token != zoe.token
    for who in (Stranger(school), zoe):
        refused = who.try_to_join(second, "Zoë Lee", "another one")
        assert problem(refused) == (403, "wrong-password") and "another Zoë Lee" in refused.text
    assert problem(Stranger(school).sign_in("Zoë Lee", "")) == (403, "wrong-password")
    assert problem(Stranger(school).sign_in("Nobody")) == (403, "wrong-password")
    assert Stranger(school).sign_in("zoë lee", "pässword 1").json()["id"] == zoe.id

    assert Stranger(school).try_to_join(second, "Yan", "short").json()["field"] == "password"
    assert problem(Stranger(school).try_to_join(first, "Yan", PASSWORD)) == (403, "link-full")
    assert "Yan" not in school.http.get("/api/v1/people").text
    guest = Stranger(school).try_to_join(make_link(school), "Zoë Lee").json()
    assert guest["name"] == "Zoë Lee (2)" and guest["id"] != zoe.id


def test_two_joins_at_once_make_one_person(school):
    link = make_link(school)
    with ThreadPoolExecutor(4) as threads:
        ids = set(threads.map(lambda _: Stranger(school).join(link, "Twice", PASSWORD).id, range(4)))
    assert len(ids) == 1


@pytest.mark.parametrize("state", ["live", "revoked", "removed"])
@pytest.mark.parametrize("password", [PASSWORD, None])
def test_a_password_joins_as_its_name_whatever_token_is_sent(school, state, password):
    first, second = make_link(school), make_link(school)
    ann = Stranger(school).join(first, f"Ann {first['id']}", password)
    if state == "revoked":
        school.http.delete(f"/api/v1/links/{first['id']}")
    if state == "removed":
        remove(school, first, ann)
    dan = Stranger(school, **ann.headers).join(
        first if state == "removed" else second, f"Dan {ann.id}", PASSWORD
    )
    assert dan.id != ann.id and dan("GET", "me").json()["name"] == f"Dan {ann.id}"
    assert ann("GET", "account").json()["admitted"] == (state == "live")


def test_a_guest_chooses_a_password_and_nobody_else_becomes_them(school):
    link = make_link(school)
    gus, sam = Stranger(school).join(link, "Gus"), Stranger(school).join(link, "Sam")
    assert gus("PUT", "password", {"password": PASSWORD, "name": "Typed over"}).status_code == 204
    assert Stranger(school).sign_in("Gus").json()["id"] == gus("GET", "me").json()["id"] == gus.id

    assert Stranger(school).join(link, "Sam", PASSWORD).id != sam.id
    assert problem(sam("PUT", "password", {"password": PASSWORD})) == (409, "name-taken")
    assert sam("PUT", "password", {"password": PASSWORD, "name": "Sam B"}).status_code == 204
    assert Stranger(school).sign_in("Sam B").json()["id"] == sam.id


def test_signing_out_ends_that_token_and_its_runs(school):
    link = make_link(school)
    lab, home = (Stranger(school).join(link, "Ola", PASSWORD) for _ in range(2))
    at_lab, at_home = lab.start_run().json(), home.start_run().json()
    assert lab("POST", "sign-out").status_code == 204
    assert problem(lab("GET", "account")) == (401, "bad-token")
    assert at_lab["id"] not in seated(school) and at_home["id"] in seated(school)
    assert b"sign-in that started it has ended" in last_words(school, at_lab)
    home("POST", "sign-out")
    assert problem(school.http.post("/api/v1/sign-out")) == (409, "already-owner")


def test_a_person_has_only_so_many_tokens(school, monkeypatch):
    monkeypatch.setattr(accounts, "MAX_TOKENS", 2)
    link = make_link(school)
    browsers = [Stranger(school).join(link, "Many", PASSWORD) for _ in range(3)]
    assert [each("GET", "me").status_code for each in browsers] == [401, 200, 200]


def test_changing_a_password_takes_the_present_one_and_ends_other_tokens(school):
    link = make_link(school)
    here, there = (Stranger(school).join(link, "Pia", PASSWORD) for _ in range(2))
    assert problem(here("PUT", "password", {"password": "a new one"})) == (403, "wrong-password")
    assert here("PUT", "password", {"password": "a new one", "present": PASSWORD}).status_code == 204
    assert [each("GET", "me").status_code for each in (here, there)] == [200, 401]
    assert [there.sign_in("Pia", each).status_code for each in (PASSWORD, "a new one")] == [403, 200]


def test_a_reset_link_works_once_and_ends_every_token(school, monkeypatch):
    rae, anyone = Stranger(school).join(make_link(school), "Rae", PASSWORD), Stranger(school)
    replaced, secret = reset_secret(school, rae), reset_secret(school, rae)
    run = rae.start_run().json()["id"]
    assert anyone("POST", "reset/person", {"secret": secret}).json()["name"] == "Rae"
    assert anyone("POST", "reset", {"secret": secret, "password": "short"}).status_code == 422
    assert anyone("POST", "reset", {"secret": secret, "password": "a new one"}).json()["id"] == rae.id
    assert rae("GET", "me").status_code == 401 and run not in seated(school)
    assert [anyone.sign_in("Rae", each).status_code for each in (PASSWORD, "a new one")] == [403, 200]

    assert problem(anyone("POST", "reset/person", {"secret": secret})) == (403, "no-such-reset")
    monkeypatch.setattr(accounts, "RESET_DAYS", 0)
    for spent in (replaced, secret, reset_secret(school, rae)):
        assert problem(anyone("POST", "reset", {"secret": spent, "password": PASSWORD})) == (
            403,
            "no-such-reset",
        )


def test_guessing_is_stopped_and_locks_nobody_else_out(school):
    link = make_link(school)
    vic, prankster = Stranger(school).join(link, "Vic", PASSWORD), Stranger(school)
    began = time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        tries = list(threads.map(lambda guess: prankster.sign_in("Vic", f"guess {guess}"), range(40)))
    assert 10 <= [each.status_code for each in tries].count(403) <= 10 + (time.monotonic() - began) / 30
    held = prankster.try_to_join(link, "Vic", "one more guess")
    assert problem(held) == (429, "too-often") and int(held.headers["Retry-After"]) <= 30
    assert [prankster("POST", "invitation", {"secret": "x"}).status_code for _ in range(4)][-1] == 429

    assert Stranger(school)("POST", "invitation", {"secret": secret_of(link)}).status_code == 200
    Stranger(school).join(link, "Wen", PASSWORD)
    assert vic("GET", "me").status_code == 200
    assert Stranger(school, **{"X-Forwarded-For": "192.0.2.9"}).sign_in("Vic").status_code == 200
    Stranger(school)("POST", "reset", {"secret": reset_secret(school, vic), "password": "a new one"})
    assert Stranger(school).sign_in("Vic", "a new one").status_code == 200


@pytest.mark.parametrize("why", ["removed", "revoked"])
def test_losing_one_lesson_ends_its_run_and_leaves_the_other(school, why):
    first, second = (make_link(school, "lessons", title=title, **PROJECT) for title in ("One", "Two"))
    bea = Stranger(school).join(first, f"Bea {why}", PASSWORD).join(second, f"Bea {why}", PASSWORD)
    one, two = (bea.start_run(project=f"{each['id']}-{bea.id}").json() for each in (first, second))
    remove(school, first, bea) if why == "removed" else school.http.delete(f"/api/v1/links/{first['id']}")

    assert one["id"] not in seated(school) and two["id"] in seated(school)
    assert why.encode() in last_words(school, one) and b"One" in last_words(school, one)
    assert problem(bea.start_run(project=f"{first['id']}-{bea.id}")) == (403, "lesson-lost")
    assert why in bea("POST", f"lessons/{first['id']}/hand-in", PROJECT).json()["detail"]
    me = bea("GET", "me").json()
    assert [each["id"] for each in me["lessons"]] == [second["id"]]
    assert me["lost"] == [{"id": first["id"], "title": "One", "why": why}]
    bea("POST", "sign-out")


def test_an_account_and_its_projects_outlast_its_only_lesson(school):
    lesson = make_link(school, "lessons", **PROJECT)
    eve = Stranger(school).join(lesson, "Eve", PASSWORD)
    Writer(school, eve).save({"main.py": "1"}, name="Mine")
    school.http.delete(f"/api/v1/links/{lesson['id']}?forget=true")

    assert eve.sign_in("Eve").status_code == 200
    assert problem(eve.start_run()) == (401, "revoked") and "deleted the lesson" in eve.start_run().text
    assert [each["name"] for each in eve("GET", "projects").json()["projects"]] == ["Mine"]
    assert eve.id == Stranger(school).join(make_link(school), "Eve", PASSWORD).id
