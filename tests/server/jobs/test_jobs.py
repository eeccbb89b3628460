import base64
import json
import os
import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import safetensors.torch
from support.jobs import (
    ENDLESS_OPERATION,
    ENDLESS_STEPS,
    RANDOM_NUMBER,
    job,
    noisy_training,
    op,
    read_events,
    ref,
)
from support.second_device import SECOND
from support.server import ROOT, wait_until

MAX_RUNNING, MAX_UNFINISHED = 2, 16


@pytest.fixture(scope="module", params=["cpu", pytest.param(SECOND, marks=pytest.mark.long)])
def server(request, server):
    return request.getfixturevalue("second_server") if request.param == SECOND else server


def submit(server, body, **query):
    return server.http.post("/api/v1/submit", json=body, params=query)


@pytest.fixture(scope="module")
def documented(server, tmp_path_factory):
    """Runs each command of docs/reference/rest.md in turn. Gives what each printed, and the folder that they ran in."""
    folder = tmp_path_factory.mktemp("documented")
    environment = {**os.environ, "SERVER": server.url, "TOKEN": server.token, "no_proxy": "*"}
    printed = []
    for command in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/reference/rest.md").read_text(), re.DOTALL):
        printed.append(
            subprocess.check_output(["sh", "-ec", command], env=environment, cwd=folder, text=True)
        )
        environment.setdefault("JOB", json.loads(printed[0])["id"])
    return printed, folder


def test_the_other_documented_commands_do_what_they_say(server, documented):
    (first, events, _, more, predicted, uploaded, share), folder = documented
    first, more, predicted, uploaded, share = map(json.loads, (first, more, predicted, uploaded, share))
    assert read_events(events.splitlines()).losses == first["losses"]
    weights = safetensors.torch.load_file(folder / "weights.safetensors")
    assert {name: tensor.tolist() for name, tensor in weights.items()} == first["result"]["tensors"]
    assert (len(more["losses"]), more["losses"][0] < first["losses"][-1]) == (50, True)
    assert predicted["result"]["outputs"]["guess"] == [[pytest.approx(21, abs=0.05)]]
    assert uploaded["result"]["outputs"] == predicted["result"]["outputs"]
    assert server.http.get(f"/api/v1/shares/{share['id']}").json()["files"] == {"main.py": "print(6 * 7)\n"}


def test_the_documented_curl_command_trains_as_native_pytorch_does(documented):
    answer = json.loads(documented[0][0])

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
    assert server.http.get(accepted.headers["location"] + "/outputs").status_code == 409
    assert server.http.delete(accepted.headers["location"], params={"forget": True}).status_code == 204
    assert server.http.get(accepted.headers["location"]).status_code == 404


def test_events_stream_while_a_job_runs_and_resume_where_they_broke_off(server):
    address = submit(server, noisy_training(1_000_000)).headers["location"]
    refused = submit(server, {"from": address.split("/")[-1]})
    assert (refused.status_code, refused.json()["field"]) == (409, "from")
    with server.http.stream("GET", f"{address}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        first = read_events(stream.iter_lines(), until=lambda events: len(events.losses) > 10)
    with server.http.stream("GET", f"{address}/events", headers={"Last-Event-ID": first.id}) as stream:
        lines = stream.iter_lines()
        second = read_events(lines, until=lambda events: events.losses)
        stopped = server.http.delete(address).json()
        last = read_events(lines)
    assert first.losses + second.losses + last.losses == stopped["losses"]
    assert (second.states, last.states, last.id) == (["running"], ["stopped"], str(stopped["step"]))
    assert server.http.get(address, params={"after": 7}).json()["losses"] == stopped["losses"][7:]


def test_the_events_of_an_ended_job_begin_with_its_state_from_wherever_they_resume(server):
    stopped = submit(server, noisy_training(1_000_000)).headers["location"]
    wait_until(lambda: server.http.get(stopped).json()["step"] > 3)
    server.http.delete(stopped)
    finished = submit(server, noisy_training(5), wait=60).headers["location"]
    failed = submit(server, job(op("torch.ones", [-1])), wait=60).headers["location"]
    for state, address in {"finished": finished, "failed": failed, "stopped": stopped}.items():
        losses = server.http.get(address).json()["losses"]
        for after in {0, min(2, len(losses)), len(losses)}:
            for asking in ({"headers": {"Last-Event-ID": str(after)}}, {"params": {"after": after}}):
                text = server.http.get(f"{address}/events", **asking).text
                assert text.startswith(f"id: {after}\nevent: state\n")
                assert re.findall("^event: (.*)", text, re.MULTILINE)[-1] == "end"
                events = read_events(text.splitlines())
                assert (events.states, events.losses) == ([state, state], losses[after:])
                assert events.id == str(len(losses))


def test_going_on_from_a_job_equals_one_longer_job_and_jobs_are_listed(server):
    whole = submit(server, noisy_training(30), wait=60).json()
    first = submit(server, {**noisy_training(10), "title": "<b>one</b>"}, wait=60).json()
    rest = submit(server, {"from": first["id"], "steps": 20}, wait=60).json()
    assert (first["losses"] + rest["losses"], rest["result"]) == (whole["losses"], whole["result"])

    changes = {"optimizer": {"kind": "SGD", "lr": 0}, "tensors": {"w": [[1, -2, 3], [0, 1, 1]]}}
    changed = submit(server, {"from": first["id"], **changes}, wait=60).json()
    assert changed["result"]["tensors"]["w"] == changes["tensors"]["w"]

    listed = server.http.get("/api/v1/jobs", params={"before": changed["id"], "limit": 2}).json()
    assert [(each["id"], each["title"], each["loss"]) for each in listed] == [
        (rest["id"], "", rest["losses"][-1]),
        (first["id"], "<b>one</b>", first["losses"][-1]),
    ]


def test_tensors_too_large_for_one_message_go_and_come_as_safetensors(server):
    table = torch.arange(17 * 2**20, dtype=torch.int32)
    body = job(
        op("Tensor.add_", ref("table"), 1, out=None), op("torch.narrow", ref("table"), 0, 0, 2**20), steps=2
    )
    body["program"]["state"] = ["table", "half"]
    half = torch.tensor([1.5], dtype=torch.bfloat16)
    files = [("safetensors", safetensors.torch.save(each)) for each in ({"table": table}, {"half": half})]
    done = server.http.post("/api/v1/submit?wait=120", data={"request": json.dumps(body)}, files=files)
    address = done.headers["location"]
    assert (done.json()["result"]["outputs"], done.json()["result"]["tensors"]) == (None, None)
    weights, outputs = (
        safetensors.torch.load(server.http.get(f"{address}/{name}").content)
        for name in ("weights", "outputs")
    )
    assert torch.equal(weights["table"], table + 2) and torch.equal(weights["half"], half)
    assert torch.equal(outputs["out"], table[: 2**20] + 2)
    server.http.delete(address, params={"forget": True})


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(server):
    headers = {"Idempotency-Key": secrets.token_hex(8)}

    def send(body=RANDOM_NUMBER):  # as a form, whose boundary differs each time
        return server.http.post(
            "/api/v1/submit?wait=60", files={"request": json.dumps(body)}, headers=headers
        )

    with ThreadPoolExecutor(4) as threads:
        answers = [each.result() for each in [threads.submit(send) for _ in range(4)]]
    assert len({answer.raise_for_status().text for answer in answers}) == 1
    assert sum("idempotent-replayed" in answer.headers for answer in answers) == 3
    refused = send({**RANDOM_NUMBER, "steps": 2})
    assert (refused.status_code, refused.json()["field"]) == (422, "Idempotency-Key")


def with_file(content):
    return {**noisy_training(1), "safetensors": base64.b64encode(content).decode()}


def with_header(header):
    text = json.dumps(header).encode()
    return with_file(len(text).to_bytes(8, "little") + text)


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
        ({**RANDOM_NUMBER, "title": "a\0b"}, {}, "title"),
        ({"from": "0" * 32}, {}, "from"),
        ({"from": "\0"}, {}, "from"),
        ({**RANDOM_NUMBER, "safetensors": "é"}, {}, "safetensors"),
        (with_file(b"PK\x03\x04 a zip file"), {}, "safetensors"),
        (with_file(safetensors.torch.save({"w": torch.ones(2, 3)})), {}, "tensors.w"),
        (with_file(safetensors.torch.save({"typo": torch.ones(1)})), {}, "safetensors.typo"),
        (
            with_header({"w": {"dtype": "F32", "shape": [2**62] * 200_000, "data_offsets": [0, 0]}}),
            {},
            "safetensors",
        ),
        (with_header({"\ud800": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}}), {}, "safetensors"),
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


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"no form", 400),
        (b'--b\r\nContent-Disposition: form-data; name="request"\r\n\r\n{}', 400),
        (b'--b\r\nContent-Disposition: form-data; name="other"\r\n\r\n{}\r\n--b--\r\n', 422),
        (b'--b\r\nContent-Disposition: form-data; name="safetensors"\r\n\r\n\r\n' * 1000, 422),
    ],
    ids=["none", "cut short", "unknown part", "many parts"],
)
def test_a_broken_form_is_refused(server, body, status):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert server.http.post("/api/v1/submit", content=body, headers=headers).status_code == status


def test_an_unknown_job_is_not_found(server):
    assert server.http.get("/api/v1/jobs/nothing").status_code == 404
    assert server.http.delete("/api/v1/jobs/nothing").status_code == 404
