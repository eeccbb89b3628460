"""Experiments by REST, on a real server."""

import contextlib
import re
import signal
import socket
import sys
from pathlib import Path

import pytest
import torch

from support.experiments import (
    COEFFICIENTS,
    Remote,
    check_round,
    files_behind,
    start_native_member,
    trained,
    try_to_open,
)
from support.people import Stranger, make_link, problem
from support.server import Server, wait_until


def filled(value):
    return {"w": torch.full((2,), float(value))}


@pytest.mark.long
def test_unequal_members_recover_ten_coefficients_though_one_leaves(server, tmp_path):
    experiment = Remote.open(server, {"weight": torch.zeros(1, 10), "bias": torch.zeros(1)})
    keys = {samples: experiment.join(str(samples)) for samples in (40, 90, 250)}
    with start_native_member(experiment, tmp_path, 160) as native:
        try:
            wait_until(lambda: "native" in experiment.members, 120)
            for _ in range(5):
                before, number = experiment.weights, experiment.start(epochs=10)
                if number == 3:
                    experiment("DELETE", f"members/{keys.pop(90)}")
                for samples, key in keys.items():
                    experiment.send(key, number, trained(before, samples, 10), samples).raise_for_status()
                summary = experiment.wait_for(number)
                assert (summary["ending"], summary["missing"]) == ("complete", ["90"] * (number == 3))
                check_round(experiment, before, [160, *keys], 10)
            experiment("POST", "end")
            assert native.wait(60) == 0
        finally:
            native.kill()
    torch.testing.assert_close(experiment.weights["weight"][0], COEFFICIENTS, rtol=0, atol=0.02)


def test_a_bad_update_is_refused_with_its_reason_and_changes_nothing(server):
    experiment = Remote.open(server, filled(0))
    assert problem(experiment("POST", "rounds", json={})) == (409, "no-members")
    a, b, c = map(experiment.join, "abc")
    assert problem(experiment.send(a, 1, filled(9))) == (409, "no-open-round")
    experiment.start()
    assert problem(experiment("POST", "rounds", json={})) == (409, "round-open")
    for weights, options, refusal, words in [
        ({"w": torch.ones(3)}, {}, (422, "misshapen-update"), "w is float32 [3], but should be float32 [2]"),
        ({"w": torch.ones(2).double()}, {}, (422, "misshapen-update"), "float64"),
        ({"v": torch.ones(2)}, {}, (422, "misshapen-update"), "w is missing"),
        (filled(9) | {"v": torch.ones(2)}, {}, (422, "misshapen-update"), "has no v"),
        (filled("nan"), {}, (422, "non-finite"), "w holds"),
        (filled(9), {"loss": ["nan"]}, (422, "non-finite"), "loss"),
        (filled(9), {"loss": [1] * 101}, (422, "invalid-request"), "100"),
        (filled(9), {"samples": 0}, (422, "invalid-request"), "samples"),
        (b"weights", {}, (422, "invalid-weights"), "safetensors"),
        (bytes(16 * 2**20 + 1), {}, (413, "too-large"), "16 MiB (TORCHYARD_EXPERIMENT_MIB)"),
    ]:
        answer = experiment.send(a, 1, weights, **options)
        assert problem(answer) == refusal
        assert words in answer.json()["detail"]
    assert experiment.send(a, 1, filled(1), 1, [8, 4]).status_code == 204
    assert problem(experiment.send(a, 1, filled(9))) == (409, "repeated-update")
    assert problem(experiment.send(experiment.join("d"), 1, filled(9))) == (409, "not-in-round")
    assert problem(experiment.send("0" * 32, 1, filled(9))) == (410, "not-a-member")
    assert experiment.send(b, 1, filled(5), 3, [4, 2, 1]).status_code == 204
    assert experiment.members == {"a": "sent", "b": "sent", "c": "training", "d": "waiting"}
    assert experiment("POST", "rounds/1/end").json() == {
        "number": 1,
        "epochs": 1,
        "ending": "manager",
        "samples": 4,
        "loss": 1.75,
        "losses": [5, 2.5, 1],
        "updates": [{"name": "a", "samples": 1, "loss": 4}, {"name": "b", "samples": 3, "loss": 1}],
        "missing": ["c"],
    }
    assert problem(experiment.send(c, 1, filled(9))) == (409, "late-update")
    assert problem(experiment.send(a, 1, filled(9))) == (409, "repeated-update")

    experiment.start(seconds=0.05)
    assert experiment.wait_for(2)["ending"] == "deadline"
    assert problem(experiment.send(c, 2, filled(9))) == (409, "late-update")
    assert experiment.weights["w"].tolist() == [4, 4]


def test_a_silent_member_expires_and_can_rejoin_its_round(server):
    experiment = Remote.open(server, filled(0), patience=2)
    quiet, lively = experiment.join("quiet"), experiment.join("lively")
    experiment.start()

    def has_expired():
        assert experiment("POST", f"members/{lively}/heartbeat").json()["round"]["number"] == 1
        return experiment.members["quiet"] == "expired"

    wait_until(has_expired)
    assert problem(experiment.send(quiet, 1, filled(3))) == (410, "not-a-member")
    assert experiment.join("quiet", quiet) == quiet
    assert experiment.send(quiet, 1, filled(3)).status_code == 204
    assert experiment.wait_for(1)["missing"] == ["lively"]
    assert experiment.weights["w"].tolist() == [3, 3]


def test_a_member_that_lost_its_key_is_known_by_name_and_a_removed_one_holds_no_round_up(server):
    experiment = Remote.open(server, filled(0))
    a, b = experiment.join("a"), experiment.join("b/?")
    experiment.start()
    experiment("DELETE", f"members/{a}")
    assert experiment.send(experiment.join("a"), 1, filled(3)).status_code == 204
    assert problem(experiment("POST", f"members/{a}/heartbeat")) == (410, "not-a-member")
    assert problem(experiment("DELETE", "members", params={"name": "c"})) == (404, "no-such-member")
    experiment("DELETE", "members", params={"name": "b/?"})
    assert experiment.members == {"a": "waiting", "b/?": "removed"}
    assert experiment.state["rounds"][0]["missing"] == ["b/?"]
    assert problem(experiment("POST", "members", json={"key": b})) == (403, "removed")


def test_a_member_whose_name_got_a_number_is_known_by_the_one_it_asked_for(server):
    experiment = Remote.open(server, filled(0))
    _, second, unnamed = map(experiment.join, ("a", "a", ""))
    experiment.start()
    for key in (second, unnamed):
        experiment("DELETE", f"members/{key}")
    experiment.join("a"), experiment.join("")
    assert experiment.members == {
        "a": "training",
        "a (2)": "training",
        "member 3": "left",
        "member 4": "waiting",
    }
    experiment("DELETE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_slow_readers_share_one_copy_of_the_weights(server):
    def held():
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])

    weights = {"w": torch.arange(4e6)}
    experiment = Remote.open(server, weights)
    request = (
        f"GET /api/v1/experiments/{experiment.id}/weights HTTP/1.1\r\n"
        f"Host: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {server.token}\r\n\r\n"
    )
    before = held()
    with contextlib.ExitStack() as readers:
        for _ in range(30):
            reader = readers.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            reader.sendall(request.encode())
            assert reader.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        assert held() - before < 150 * 1024  # thirty copies would be 480 MB
        assert torch.equal(experiment.weights["w"], weights["w"])
        experiment.send(experiment.join("a"), experiment.start(), {"w": -weights["w"]})
        assert torch.equal(experiment.weights["w"], -weights["w"])
    experiment("DELETE")


@pytest.mark.long
def test_rounds_stop_at_the_persons_limit_in_the_store(tmp_path):
    with Server("--data-dir", str(tmp_path), TORCHYARD_PERSON_STORE_MIB="1") as server:
        manager = Stranger(server).join(make_link(server), "manager")
        experiment = Remote.open(server, {"w": torch.zeros(2**18 - 2000)}, manager.headers)
        key, statuses = experiment.join("a"), []
        for number in range(1, 7):
            statuses.append(experiment("POST", "rounds", json={}).status_code)
            experiment.send(key, number, experiment.weights, loss=[1 / 3] * 100)
        assert statuses == [201] * 2 + [507] * 4
        assert experiment.state["finished"] == 2


def test_people_manage_only_their_own_and_within_limits(server):
    link = make_link(server)
    manager, other = (Stranger(server).join(link, name) for name in ("one", "two"))
    experiment = Remote.open(server, filled(0), manager.headers, name="same")
    assert Remote.open(server, filled(0), other.headers, name="same").id != experiment.id
    theirs = Remote(server, experiment.id, other.headers)
    for method, path in [
        ("POST", "rounds"),
        ("POST", "rounds/1/end"),
        ("POST", "end"),
        ("PUT", "project"),
        ("DELETE", ""),
        ("DELETE", "members?name=mine"),
    ]:
        assert problem(theirs(method, path, json={})) == (403, "not-yours")
    assert problem(theirs("POST", f"members/{experiment.join('mine')}/heartbeat")) == (410, "not-a-member")
    assert [theirs("POST", "members", json={}).status_code for _ in range(17)] == [201] * 16 + [429]
    assert [experiment("POST", "members", json={}).status_code for _ in range(84)] == [201] * 83 + [429]

    assert list(theirs.members)[:3] == ["mine", "two", "two (2)"]
    assert [(each.state["manager"], each.state["is_yours"]) for each in (theirs, experiment)] == [
        ("one", False),
        ("one", True),
    ]

    more = [Remote.open(server, filled(0), manager.headers) for _ in range(19)]
    assert problem(try_to_open(server, filled(0), manager.headers)) == (507, "store-full")
    for each, status in zip(more, (201, 201, 429), strict=False):
        each.join("")
        assert each("POST", "rounds", json={}).status_code == status
    assert Remote(server, experiment.id)("DELETE").status_code == 204
    assert problem(experiment("GET")) == (404, "no-such-experiment")


def test_a_name_keeps_its_experiment_and_link_through_new_code_and_a_fresh_start(server):
    experiment = Remote.open(server, filled(1), name="kept")
    link, shares = f"{server.url}/experiments/{experiment.id}", []
    large = experiment("PUT", "project", json={"files": {"main.py": "#" * 4 * 2**20}})
    assert problem(large) == (413, "too-large")
    assert large.json()["detail"].endswith("link are over the limit of 4 MiB, as JSON.")
    assert server.http.get(link).status_code == 404
    for text in "aab":
        assert experiment("PUT", "project", json={"files": {"main.py": text}}).json()["link"] == link
        shares.append(server.http.get(link, headers={"Authorization": ""}).headers["location"])
    assert shares[0] == shares[1]
    assert [server.http.get(share.partition("?")[0]).status_code for share in shares[1:]] == [404, 200]
    assert server.http.get(shares[1]).headers["location"] == shares[2]  # a member reloads
    embeds = [share.replace("/s/", "/embed/") + "&code=0" for share in shares[1:]]
    assert server.http.get(embeds[0]).headers["location"] == embeds[1]
    server.http.delete(shares[2].replace("/s/", "/api/v1/shares/")).raise_for_status()
    assert server.http.get(shares[2]).status_code == 404  # and no loop
    experiment("PUT", "project", json={"files": {"main.py": "b"}})

    key = experiment.join("a")
    experiment.send(key, experiment.start(), filled(5))
    again = Remote.open(server, filled(2), name="kept")
    assert (again.id, again.state["finished"], again.weights["w"][0]) == (experiment.id, 1, 5)
    assert problem(try_to_open(server, {"w": torch.ones(3)}, name="kept")) == (409, "other-model")

    rounds = experiment.state["rounds"]
    experiment.start()
    assert Remote.open(server, {"w": torch.ones(3)}, name="kept", fresh=True).id == experiment.id
    state = experiment.state
    assert [state[name] for name in ("generation", "rounds", "round", "members")] == [2, [], None, []]
    assert (experiment.weights["w"].tolist(), files_behind(server, link)) == ([1, 1, 1], {"main.py": "b"})
    listed = {each["name"]: each["id"] for each in server.http.get("/api/v1/experiments").json()}
    past = Remote(server, listed["kept (run 1)"])
    assert (past.state["rounds"], past.weights["w"][0]) == (rounds, 5)
    assert problem(experiment.send(key, 2, filled(9))) == (410, "not-a-member")
    experiment.send(experiment.join("a"), experiment.start(), {"w": torch.zeros(3)})
    assert [each["number"] for each in experiment.state["rounds"]] == [1]

    experiment("DELETE")
    assert [server.http.get(each).status_code for each in (link, shares[2])] == [404, 404]


@pytest.mark.long
def test_finished_rounds_survive_a_kill_and_visitors_may_only_join(tmp_path):
    flags = "--data-dir", str(tmp_path), "--public"
    with Server(*flags) as server:
        experiment = Remote.open(server, filled(0))
        a = experiment.join("a")
        experiment.send(a, experiment.start(), filled(7), 2, [0.5])
        rounds = experiment.state["rounds"]
        experiment.join("b")
        experiment.send(a, experiment.start(), filled(9))
        if sys.platform == "linux":
            with open(f"/proc/{server.process.pid}/maps") as maps:
                assert "libtorch" not in maps.read()
        server.stop(signal.SIGKILL)
    with Server(*flags, TORCHYARD_EXPERIMENT_REQUESTS_A_MINUTE="30") as server:
        experiment = Remote(server, experiment.id)
        assert (experiment.state["rounds"], len(rounds), experiment.weights["w"][0]) == (rounds, 1, 7)
        assert problem(experiment("POST", f"members/{a}/heartbeat")) == (410, "not-a-member")
        visitor = Remote(server, experiment.id, {"Authorization": ""})
        key = visitor.join("visitor")
        assert visitor.send(key, experiment.start(), filled(3)).status_code == 204
        assert experiment.wait_for(2)["samples"] == 1
        assert problem(try_to_open(server, filled(0), visitor.headers)) == (403, "members-only")
        assert 429 in [visitor("GET").status_code for _ in range(60)]


@pytest.mark.long
def test_the_documented_native_member_rejoins_a_restarted_server(tmp_path):
    flags = "--data-dir", str(tmp_path / "data")
    with Server(*flags) as first:
        experiment = Remote.open(first, {"weight": torch.zeros(1, 10), "bias": torch.zeros(1)})
        with start_native_member(experiment, tmp_path, 50) as native:
            try:
                wait_until(lambda: experiment.members, 120)
                experiment.wait_for(experiment.start(epochs=2))
                before = experiment.weights
                first.stop(signal.SIGKILL)
                with Server(*flags, port=first.port) as experiment.server:
                    wait_until(lambda: experiment.members, 120)
                    assert experiment.wait_for(experiment.start(epochs=2))["number"] == 2
                    check_round(experiment, before, [50], 2)
            finally:
                native.kill()
