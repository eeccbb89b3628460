"""Who may do what: the owner, members, and a public server's visitors. These engines only echo."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.echo import echo_server
from support.jobs import noisy_training
from support.people import PASSWORD, PROJECT, Stranger, make_link, problem, seated, secret_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("class")


@pytest.fixture(scope="module")
def school(folder):
    with echo_server(data_dir=folder, limits={"PERSON_STORE_MIB": 1}) as running:
        yield running


def test_a_member_is_refused_by_every_route_that_administers(school):
    ada = Stranger(school).join(make_link(school), "Ada")
    allowed = "me|runs.*|experiments.*|submit|jobs.*|shares(/x(/recording|/preview)?|/limits)?|lessons/x/(exercise|hand-in)"
    allowed += (
        "|health|examples.*|join|invitation|account|password|sign-in|reset(/person)?|projects.*|files.*"
    )
    allowed += "|storage(/items/x)?|downloads|github"
    refused = 0
    for path, operations in school.http.get("/api/v1/openapi.json").json()["paths"].items():
        path = re.sub("{.*?}", "x", path).removeprefix("/api/v1/")
        for method in operations if path != "sign-out" else ():
            is_refused = "owner-only" in ada(method, path).text
            assert is_refused != bool(re.fullmatch(allowed, path)), (method, path)
            refused += is_refused
    assert refused > 15
    assert school.http.get("/metrics", headers=ada.headers).status_code == 403
    assert problem(ada("POST", "shares", {**PROJECT, "pinned": True})) == (403, "owner-only")


def test_one_member_cannot_see_stop_or_delete_anothers_things(school):
    link = make_link(school)
    ada, ben = Stranger(school).join(link, "Ada"), Stranger(school).join(link, "Ben")
    run, share = ada.start_run().json()["id"], ada("POST", "shares", PROJECT).json()["id"]
    job = ada("POST", "submit", noisy_training(3)).json()["id"]

    ben("DELETE", f"runs/{run}")
    assert seated(school)[run]["name"] == "Ada"
    assert ben("GET", "shares").json() == ben("GET", "jobs").json() == []
    assert problem(ben("DELETE", f"shares/{share}")) == (403, "not-yours")
    for method, path in (("GET", ""), ("GET", "/events"), ("GET", "/weights"), ("DELETE", "")):
        assert problem(ben(method, f"jobs/{job}{path}")) == (404, "no-such-job")

    assert [each["id"] for each in ada("GET", "jobs").json()] == [job]
    assert ada("DELETE", f"shares/{share}").status_code == ada("DELETE", f"runs/{run}").status_code == 204
    assert run not in seated(school)


def test_one_member_cannot_fill_the_store(school):
    link = make_link(school)
    ada, large = Stranger(school).join(link, "Ada"), {"files": {"main.py": "#" * 600_000}}
    assert ada("POST", "shares", large).status_code == 201
    assert "TORCHYARD_PERSON_STORE_MIB" in ada("POST", "shares", large).json()["detail"]
    assert Stranger(school).join(link, "Ben")("POST", "shares", large).status_code == 201


def test_secrets_reach_neither_the_log_the_metrics_nor_the_database(school, folder):
    link = make_link(school)
    ada = Stranger(school).join(link, "Ada Byron", PASSWORD)
    run = ada.start_run().json()
    reset = school.http.post(f"/api/v1/people/{ada.id}/reset").json()["urls"][0].partition("=")[2]
    hidden = [PASSWORD, reset, secret_of(link), secret_of(link).replace("-", ""), ada.token, run["ticket"]]
    for each in hidden:  # wherever a client might put one by mistake
        school.http.get(f"/api/v1/examples/{each}?token={each}", headers={"Referer": each})
        Stranger(school, Authorization=f"Bearer {each}x")("POST", "join", {"secret": each, each: each})
    ada("DELETE", f"runs/{run['id']}")

    kept = school.http.get("/metrics").content + b"".join(path.read_bytes() for path in folder.glob("*.*"))
    assert ada.id.encode() in kept and b"$argon2id$" in kept
    assert not [each for each in hidden if each.encode() in kept]
    lines = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert [line["event"] for line in lines if line.get("person") == ada.id] == [
        "joined",
        "run_started",
        "reset_offered",
        "run_ended",
    ]


def test_a_public_server_lets_each_address_run_under_the_public_limits(school, tmp_path):
    assert problem(Stranger(school).start_run()) == (401, "bad-token")
    with echo_server(data_dir=tmp_path, public=True, limits={"JOINS_A_MINUTE": 1}) as public:

        def visitor(address):
            return Stranger(public, **{"X-Forwarded-For": address})

        # The proxy adds the last address, so the first is only the visitor's own claim.
        same = [visitor("2001:db8::1"), visitor("2001:db8::2"), visitor("192.0.2.9, 2001:db8::3")]
        run, _, refused = [each.start_run() for each in same]
        assert "TORCHYARD_PUBLIC_PERSON_RUNS" in refused.json()["detail"]
        other = visitor("192.0.2.9")
        assert other.start_run().status_code == 201
        other("DELETE", f"runs/{run.json()['id']}")
        assert [each["role"] for each in seated(public).values()] == ["visitor"] * 3
        for method, path in (("POST", "shares"), ("POST", "submit"), ("GET", "jobs"), ("GET", "seats")):
            assert other(method, path).status_code == 401
        assert [other("POST", "invitation", {"secret": "x"}).status_code for _ in range(2)] == [403, 429]

        families = text_string_to_metric_families(public.http.get("/metrics").text)
        values = {(each.name, *each.labels.values()): each.value for it in families for each in it.samples}
        assert values["torchyard_limits_hit_total", "TORCHYARD_PUBLIC_PERSON_RUNS"] == 1
        assert values["torchyard_events_total", "run_started"] == 3
        assert values["torchyard_people",] == 2
    log = (tmp_path / "events.jsonl").read_text()
    assert '"limit": "TORCHYARD_PUBLIC_PERSON_RUNS"' in log and "192.0.2.9" not in log
