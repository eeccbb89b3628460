"""Who may do what: the owner, members, and a public server's visitors. These engines only echo."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.echo import echo_server
from support.jobs import noisy_training
from support.people import Stranger, make_link, problem, secret_of
from torchyard.settings import Limits, SettingsError, Site
from torchyard.wire import frames

PROJECT = {"files": {"main.py": "print(1)"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("class")


@pytest.fixture(scope="module")
def school(folder):
    with echo_server(data_dir=folder, limits=Limits(person_store_bytes=2**20)) as running:
        yield running


def seated(server):
    return {run["id"]: run for run in server.http.get("/api/v1/seats").json()["runs"]}


def last_words(server, run):
    body = frames.EXCHANGE.pack(run["ticket"].encode(), 0)
    return server.http.post(f"/api/v1/runs/{run['id']}/exchange", content=body).content


def test_a_member_is_refused_by_every_route_that_administers(school):
    ada = Stranger(school).join(make_link(school), "Ada")
    allowed = "me|runs.*|experiments.*|submit|jobs.*|shares(/x(/recording|/preview)?|/limits)?|lessons/x/(exercise|hand-in)"
    allowed += "|health|examples.*|join|invitation"
    refused = 0
    for path, operations in school.http.get("/api/v1/openapi.json").json()["paths"].items():
        path = re.sub("{.*?}", "x", path).removeprefix("/api/v1/")
        for method in operations:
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


def test_revoking_ends_the_runs_of_those_whom_no_other_link_admits(school):
    first, second = make_link(school), make_link(school)
    ada, ben = Stranger(school).join(first, "Ada"), Stranger(school).join(first, "Ben")
    assert ben.try_to_join(second, "Ben").json() == {"id": ben.id, "name": "Ben", "token": None}
    adas, bens = ada.start_run().json(), ben.start_run().json()

    assert school.http.delete(f"/api/v1/links/{first['id']}").status_code == 204
    assert adas["id"] not in seated(school) and bens["id"] in seated(school)
    assert b"revoked your access" in last_words(school, adas)
    assert problem(ada.start_run()) == (401, "revoked")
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


def test_the_owner_stops_a_run_and_it_is_told_so(school):
    run = Stranger(school).join(make_link(school), "Ada").start_run().json()
    assert school.http.delete(f"/api/v1/seats/{run['id']}").status_code == 204
    assert b"owner stopped this run" in last_words(school, run)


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


def test_one_member_cannot_fill_the_store(school):
    link = make_link(school)
    ada, large = Stranger(school).join(link, "Ada"), {"files": {"main.py": "#" * 600_000}}
    assert ada("POST", "shares", large).status_code == 201
    assert "TORCHYARD_PERSON_STORE_MIB" in ada("POST", "shares", large).json()["detail"]
    assert Stranger(school).join(link, "Ben")("POST", "shares", large).status_code == 201


def test_secrets_reach_neither_the_log_the_metrics_nor_the_database(school, folder):
    link = make_link(school)
    ada = Stranger(school).join(link, "Ada")
    run = ada.start_run().json()
    hidden = [secret_of(link), secret_of(link).replace("-", ""), ada.token, run["ticket"]]
    for each in hidden:  # wherever a client might put one by mistake
        school.http.get(f"/api/v1/examples/{each}?token={each}", headers={"Referer": each})
        Stranger(school, Authorization=f"Bearer {each}x")("POST", "join", {"secret": each, each: each})
    ada("DELETE", f"runs/{run['id']}")

    kept = school.http.get("/metrics").content + b"".join(path.read_bytes() for path in folder.glob("*.*"))
    assert ada.id.encode() in kept
    assert not [each for each in hidden if each.encode() in kept]
    lines = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert [line["event"] for line in lines if line.get("person") == ada.id] == [
        "joined",
        "run_started",
        "run_ended",
    ]


def test_a_public_server_lets_each_address_run_under_the_public_limits(school, tmp_path):
    assert problem(Stranger(school).start_run()) == (401, "bad-token")
    with echo_server(data_dir=tmp_path, public=True, limits=Limits(joins_a_minute=1)) as public:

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


def test_a_prefix_may_be_stripped_or_not_and_opens_no_route(tmp_path):
    site, index = Site.parse("https://School.test:443/ai/torch/"), '<script src="./assets/a.js">'
    with echo_server(index, data_dir=tmp_path, site=site) as proxied:
        proxied.http.headers["Host"] = "school.test"
        for prefix in ("", "/ai/torch"):
            page = proxied.http.get(f"{prefix}/class")
            assert page.text == '<script src="/ai/torch/assets/a.js">'
            assert (
                "frame-src https://school.test/ai/torch/sandbox/" in page.headers["content-security-policy"]
            )
            assert proxied.http.get(f"{prefix}/metrics", headers={"Authorization": ""}).status_code == 401
        share = proxied.http.post("/api/v1/shares", json=PROJECT)
        assert share.json()["url"].startswith("https://school.test/ai/torch/s/")
        assert share.headers["location"].startswith("/ai/torch/api/")
        assert make_link(proxied)["urls"][0].startswith("https://school.test/ai/torch/#join=")


@pytest.mark.parametrize(
    "url", ["school.test", "https://a/api", "https://a/x;y", "https://a/../b", "http://a:x"]
)
def test_an_unusable_url_is_refused(url):
    with pytest.raises(SettingsError, match="--url"):
        Site.parse(url)
