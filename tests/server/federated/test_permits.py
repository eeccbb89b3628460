"""What a script, which has only its run's ticket, can do with experiments."""

import contextlib
import http.client
import secrets
import time

import pytest
import torch

from safetensors.torch import save
from support.experiments import Remote
from support.people import Stranger, make_link, problem
from support.server import Server, wait_until
from torchyard.federated.experiments import Experiment
from torchyard.federated.store import Record

WEIGHTS = {"w": torch.zeros(2)}
NOT_PERMITTED = (403, "not-permitted")


class Script:
    """Of the owner."""

    def __init__(self, server):
        self.server = server
        run = Stranger(server, Authorization=f"Bearer {server.token}").start_run().json()
        self.ticket, self.url = run["ticket"], f"/api/v1/runs/{run['id']}"

    def __call__(self, path, body=b"", ticket=None):
        content, headers = (ticket or self.ticket).encode() + body, {"Authorization": "", "Origin": "null"}
        return self.server.http.post(f"{self.url}/experiments/{path}", content=content, headers=headers)

    def answer(self, kind, subject, allowed=True, headers=None):
        fields = {"kind": kind, "subject": subject, "allowed": allowed}
        return self.server.http.put(f"{self.url}/permit", json=fields, headers=headers)


@pytest.fixture
def script(server):
    made = Script(server)
    yield made
    server.http.delete(made.url)


@pytest.fixture(scope="module")
def other(server):
    return Stranger(server).join(make_link(server), "other")


def test_without_a_permit_no_route_is_open(server, script):
    name = secrets.token_hex(4)
    own = Remote.open(server, WEIGHTS, name=name)
    fields = {"experiment_id": own.id, "key": own.join("a"), "number": 1}
    routes = server.http.get("/api/v1/openapi.json").json()["paths"]
    asked = [
        f"{method.upper()}/{path.removeprefix('/api/v1/experiments').lstrip('/').format(**fields)}"
        for path, operations in routes.items()
        for method in operations
        if path.startswith("/api/v1/experiments")
    ]
    refusals = {each: problem(script(f"{each}?name={name}&fresh=1", save(WEIGHTS))) for each in asked}
    assert refusals.pop("GET/") == (403, "token-only")
    assert len(refusals) > 10
    assert set(refusals.values()) == {NOT_PERMITTED}
    own("DELETE")


def test_a_permit_opens_one_experiment_for_one_purpose_until_the_run_ends(server, script, other):
    name = secrets.token_hex(4)
    theirs, own = Remote.open(server, WEIGHTS, other.headers, name=name), Remote.open(server, WEIGHTS)
    script.answer("manage", name)
    opened = script(f"POST/?name={name}", save(WEIGHTS))
    assert opened.headers["access-control-allow-origin"] == "null"
    assert script(f"DELETE/{opened.json()['id']}").status_code == 204
    assert problem(script(f"GET/{theirs.id}")) == NOT_PERMITTED  # though it has that name
    assert problem(script(f"GET/{own.id}")) == NOT_PERMITTED

    for experiment, refusal in ((theirs, (403, "not-yours")), (own, NOT_PERMITTED)):
        script.answer("join", experiment.id)
        assert script(f"POST/{experiment.id}/members", b'{"name": "script"}').status_code == 201
        assert problem(script(f"DELETE/{experiment.id}")) == refusal
    assert problem(script(f"GET/{theirs.id}", ticket="0" * 32)) == (404, "no-such-run")
    assert problem(script("GET/%2E%2E/jobs")) == (404, "not-found")

    server.http.delete(script.url)
    assert theirs.members == {"script": "left"}
    assert problem(script(f"GET/{theirs.id}")) == (410, "run-ended")
    own("DELETE")


def test_only_the_runs_person_answers_and_a_no_is_heard_once(script, other):
    def heard():
        return script("permit?kind=manage&subject=x").json()

    assert problem(script.answer("manage", "x", headers=other.headers)) == (404, "no-such-run")
    assert problem(script.answer("manage", "x", headers={"Origin": "null"})) == (403, "foreign-origin")
    assert heard() is None
    script.answer("manage", "x", allowed=False)
    assert problem(script("POST/?name=x", save(WEIGHTS))) == NOT_PERMITTED
    assert [heard(), heard()] == [False, None]
    script.answer("manage", "x")
    assert [heard(), heard()] == [True, True]
    assert problem(script(f"permit?kind=join&subject={'0' * 32}")) == (404, "no-such-experiment")
    assert [script.answer("manage", str(each)).status_code for each in range(32)] == [204] * 31 + [429]
    assert problem(script("permit?kind=manage&subject=y")) == (429, "too-many-permits")  # so nobody is asked


@pytest.mark.parametrize(("name", "status"), [("large", 413), ("unasked", 403)])
def test_a_large_body_gets_its_refusal_and_not_a_broken_connection(server, script, name, status):
    script.answer("manage", "large")
    url, body = f"{script.url}/experiments/POST/?name={name}", script.ticket.encode() + bytes(20 * 2**20)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", url, body, {"Connection": "close"})  # as urllib asks
        assert connection.getresponse().status == status


def test_a_quarter_of_an_hour_after_the_last_join_it_is_no_longer_worth_a_seat(monkeypatch):
    experiment, start = Experiment(Record("id", "owner", "name", 0, 30), None), time.monotonic()

    def is_active_after(minutes):
        monkeypatch.setattr(time, "monotonic", lambda: start + 60 * minutes)
        return experiment.is_active

    assert [is_active_after(minutes) for minutes in (14, 16)] == [True, False]
    experiment.roster.join("owner", "a", None, None)
    assert [is_active_after(minutes) for minutes in (30, 32)] == [True, False]


@pytest.mark.long
def test_a_run_that_waits_for_rounds_is_not_idle(tmp_path):
    with Server("--data-dir", str(tmp_path), TORCHYARD_IDLE_SECONDS="2") as server:
        experiment, member = Remote.open(server, WEIGHTS), Script(server)
        member.answer("join", experiment.id)
        idler = Script(server)  # it is younger, so idleness would end the member first

        def idler_has_expired():
            assert member(f"GET/{experiment.id}").status_code == 200
            assert member("pause?seconds=0.2").status_code == 204
            return idler("pause?seconds=0").status_code == 410

        wait_until(idler_has_expired)
        assert member(f"GET/{experiment.id}").status_code == 200
        wait_until(lambda: member("pause?seconds=0.2").status_code == 410)
