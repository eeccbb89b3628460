import json
import os
import re
import subprocess

import pytest
import torch

from support.jobs import ENDLESS_OPERATION, ENDLESS_STEPS, RANDOM_NUMBER, job, op
from support.server import ROOT, wait_until
from torchyard.runs.jobs import MAX_RUNNING, MAX_UNFINISHED


def submit(server, body, **query):
    return server.http.post("/api/v1/submit", json=body, params=query)


def test_the_documented_curl_command_trains_as_native_pytorch_does(server):
    (command,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/rest.md").read_text(), re.DOTALL)
    environment = {**os.environ, "SERVER": server.url, "TOKEN": server.token, "no_proxy": "*"}
    answer = json.loads(subprocess.check_output(["sh", "-c", command], env=environment))

    x = torch.arange(4.0).unsqueeze(1)
    weight, bias = torch.zeros(1, 1, requires_grad=True), torch.zeros(1, requires_grad=True)
    optimizer, losses = torch.optim.SGD([weight, bias], lr=0.1), []
    for _ in range(100):
        loss = torch.nn.functional.mse_loss(torch.nn.functional.linear(x, weight, bias), 2 * x + 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    assert answer["state"] == "finished"
    assert answer["losses"] == pytest.approx(losses, rel=1e-4, abs=1e-8)
    assert answer["result"]["tensors"]["weight"][0] == pytest.approx([weight.item()], rel=1e-5)
    assert answer["result"]["tensors"]["bias"] == pytest.approx([1], abs=1e-2)


def test_a_job_is_accepted_at_once_and_fetched_later(server):
    accepted = submit(server, RANDOM_NUMBER)
    assert accepted.status_code == 202
    done = server.http.get(accepted.headers["location"], params={"wait": 60}).json()
    assert (done["id"], done["state"], len(done["losses"])) == (accepted.json()["id"], "finished", 1)
    assert server.http.delete(accepted.headers["location"]).json() == done


def test_a_long_job_outlasts_its_wait_shows_progress_and_can_be_cancelled(server):
    accepted = submit(server, ENDLESS_STEPS, wait=0.05)
    assert accepted.status_code == 202
    wait_until(lambda: server.http.get(accepted.headers["location"]).json()["losses"])
    stopped = server.http.delete(accepted.headers["location"]).json()
    assert (stopped["state"], stopped["losses"][0]) == ("stopped", 200.0)


def test_jobs_queue_up_to_a_limit_and_cancelling_frees_their_engines(server):
    addresses = [submit(server, ENDLESS_OPERATION).headers["location"] for _ in range(MAX_UNFINISHED)]
    try:
        refused = submit(server, RANDOM_NUMBER)
        assert refused.status_code == 503
        assert f"limit of {MAX_UNFINISHED} unfinished jobs" in refused.json()["detail"]
        expected = ["running"] * MAX_RUNNING + ["queued"] * (MAX_UNFINISHED - MAX_RUNNING)
        wait_until(lambda: [server.http.get(address).json()["state"] for address in addresses] == expected)
        engines = len(server.engine_pids())
    finally:
        states = {server.http.delete(address).json()["state"] for address in reversed(addresses)}
    assert states == {"stopped"}
    wait_until(lambda: len(server.engine_pids()) <= engines - MAX_RUNNING + 1)
    assert submit(server, RANDOM_NUMBER, wait=60).json()["state"] == "finished"


def test_a_failing_operation_gives_pytorchs_message_and_its_place(server):
    body = job(op("torch.ones", [2, 3], out="a"), op("torch.matmul", {"ref": "a"}, {"ref": "a"}))
    failed = submit(server, body, wait=60).json()
    assert (failed["state"], failed["error"]["field"]) == ("failed", "program.ops[1]")
    assert "shapes cannot be multiplied (2x3 and 2x3)" in failed["error"]["message"]


def test_an_operation_outside_the_allow_list_is_refused(server, tmp_path):
    failed = submit(server, job(op("torch.save", 1, str(tmp_path / "file"))), wait=60).json()
    assert "not on the engine's list" in failed["error"]["message"]
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize(
    ("body", "query", "field"),
    [
        ({}, {}, "program"),
        ({**RANDOM_NUMBER, "steps": 0}, {}, "steps"),
        (RANDOM_NUMBER, {"wait": "soon"}, "wait"),
        (RANDOM_NUMBER, {"wait": "nan"}, "wait"),
        (RANDOM_NUMBER, {"wait": 301}, "wait"),
    ],
)
def test_a_malformed_submission_names_its_field(server, body, query, field):
    refused = submit(server, body, **query)
    assert (refused.status_code, refused.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b" " * (16 * 2**20 + 1), 413, id="large"),
        pytest.param(b"[" * 10**6, 400, id="deep"),
        pytest.param(b'{"steps": %s}' % (b"9" * 10**6), 400, id="long number"),
        pytest.param(rb'{"\ud800": 1}', 422, id="half a surrogate pair"),
    ],
)
def test_awkward_bodies_are_refused_without_a_server_error(server, body, status):
    assert server.http.post("/api/v1/submit", content=body).status_code == status


def test_an_unknown_job_is_not_found(server):
    assert server.http.get("/api/v1/jobs/nothing").status_code == 404
    assert server.http.delete("/api/v1/jobs/nothing").status_code == 404
