"""Joining through a link, and losing access. These engines only echo."""

import pytest

from support.echo import echo_server
from support.jobs import noisy_training
from support.people import Stranger, last_words, make_link, problem, seated, secret_of


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with echo_server(data_dir=tmp_path_factory.mktemp("class")) as running:
        yield running


def test_revoking_ends_the_runs_of_those_whom_no_other_link_admits(school):
    first, second = make_link(school), make_link(school)
    ada, ben = Stranger(school).join(first, "Ada"), Stranger(school).join(first, "Ben")
    assert ben.try_to_join(second, "Ben").json() == {"id": ben.id, "name": "Ben", "token": None}
    adas, bens = ada.start_run().json(), ben.start_run().json()

    assert school.http.delete(f"/api/v1/links/{first['id']}").status_code == 204
    assert adas["id"] not in seated(school) and bens["id"] in seated(school)
    assert b"revoked your access" in last_words(school, adas)
    assert problem(refusal := ada.start_run()) == (401, "revoked")
    assert "Your projects are still yours" in refusal.text
    assert problem(Stranger(school).try_to_join(first, "Cy")) == (403, "revoked")

    school.http.patch(f"/api/v1/links/{second['id']}/members/{ben.id}", json={"removed": True})
    assert bens["id"] not in seated(school)
    assert problem(ben.try_to_join(second, "Ben")) == (403, "removed")
    school.http.patch(f"/api/v1/links/{first['id']}", json={"revoked": False})
    assert ada("GET", "me").json()["name"] == "Ada"


def test_revoking_stops_a_members_job(server):
    link = make_link(server)
    ada = Stranger(server).join(link, "Ada")
    jobs = [ada("POST", "submit", noisy_training(1_000_000)).json()["id"] for _ in range(2)]
    assert problem(ada("POST", "submit", noisy_training(1))) == (429, "too-many-jobs")
    server.http.delete(f"/api/v1/links/{link['id']}?forget=true")
    assert [server.http.get(f"/api/v1/jobs/{job}").json()["state"] for job in jobs] == ["stopped"] * 2


def test_a_link_admits_its_capacity_and_tells_namesakes_apart(school):
    link = make_link(school, capacity=2)
    typed = {"urls": ["#join=" + secret_of(link).upper().replace("-", " ").replace("0", "O")]}
    for name in ("", " - ", "x" * 61, "a\0", "Sam\u202e"):
        assert problem(Stranger(school).try_to_join(link, name)) == (422, "invalid-request")
    names = [Stranger(school).try_to_join(typed, name).json()["name"] for name in (" Sam\tLee", "sam lee")]
    assert names == ["Sam Lee", "sam lee (2)"]
    assert problem(Stranger(school).try_to_join(link, "Cy")) == (403, "link-full")


def test_a_new_address_or_token_retires_the_old_one(school):
    link = make_link(school)
    ada = Stranger(school).join(link, "Ada")
    renewed = school.http.post(f"/api/v1/links/{link['id']}/secret").json()
    assert problem(Stranger(school).try_to_join(link, "Ben")) == (403, "no-such-link")
    Stranger(school).join(renewed, "Ben")
    assert ada("GET", "me").status_code == 200
    (url,) = school.http.post(f"/api/v1/links/{link['id']}/members/{ada.id}/token").json()["urls"]
    assert ada("GET", "me").status_code == 401
    elsewhere = Stranger(school, Authorization=f"Bearer {url.partition('token=')[2]}")
    assert elsewhere("GET", "me").json()["id"] == ada.id
