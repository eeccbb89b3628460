"""`torch.yard.federated` under `torchyard run --server`."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest

from examples.playing import EXAMPLES
from support.experiments import SCRIPT, Remote, files_behind
from support.server import ROOT, TORCHYARD, checkout_environment

SEVERAL = """
import copy, time, torch
from torch import nn
from torch.yard import federated
import helper

if False:  # as in a branch that only members take
    from parts.deep import name

model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
model[2].weight = model[0].weight
experiment = federated.Experiment("several", model, fresh=True, patience=1, files=["given.bin"])
print(experiment.link)
a, b, c = (experiment.join(name, copy.deepcopy(model)) for name in "abc")
experiment.start_round(epochs=3)
assert a.poll().epochs == 3 and a.poll() is None and b.poll() and c.poll()
time.sleep(1.6)  # a long training, with no word to the experiment
assert experiment.status().present == ["a", "b", "c"]
for member, batches in ((a, 1), (b, 5)):
    for _ in range(batches):
        member.model(torch.randn(8, 2))
assert a.send(10, [torch.tensor(2.0)]) and b.send(30, [1.0])
c.model[0].bias.data.fill_(float("nan"))
try:
    c.send(1)
except federated.Refused as refusal:
    print(refusal.reason)
summary = experiment.end_round()
assert (summary["loss"], summary["missing"]) == (1.25, ["c"]) and not c.send(1)
assert model[1].num_batches_tracked == 4
assert torch.allclose(model[1].running_mean, (a.model[1].running_mean + 3 * b.model[1].running_mean) / 4)
c.leave()
assert experiment.status().present == ["a", "b"] and c.poll() is None and len(experiment.status().present) == 3

experiment.start_round()
assert a.poll() and b.poll() and c.poll()
b.leave()
assert b.poll().number == 2  # it is given again, since it has not been answered
experiment.remove("c")
assert a.send(1, torch.arange(1000.0)) and b.send(1, torch.tensor(999.0))
summary = experiment.status().rounds[1]
assert (summary["loss"], len(summary["losses"]), summary["losses"][1]) == (999, 100, 10)

federated.Experiment("several", model, fresh=True)
assert a.poll() is None and experiment.status() == ([("a", "waiting")], None, [])
experiment.start_round()
assert a.poll().number == 1
federated.Experiment("several", model, fresh=True, files="given.bin")
b.poll(), experiment.start_round()
assert not a.send(1)  # trained for a round 1 that is not this one
try:
    federated.Experiment("any", nn.Linear(2, 2), join=experiment.link)
except federated.Refused as refusal:
    print(refusal.reason)
"""

MISHAPS = """
import json, pathlib, pytest, sys, torch
from torch.yard import federated

sys.stderr = sys.stdout
name, model = "👩\u200d🏫\u00a0class", torch.nn.Linear(1, 1)
experiment = federated.Experiment(name, model, fresh=True)
member = experiment.join("a")
member = experiment.join("a")  # as when a cell runs twice
experiment.start_round(torch.tensor(2))
assert member.poll().epochs == 2
for losses in ({1: 0.5, 2: 0.25}, {0.5, 0.25}, "5", None):
    with pytest.raises(TypeError, match="losses is a number"):
        member.send(1, losses)
member.send(1)
assert [(each["ending"], each["missing"]) for each in experiment.status().rounds] == [("complete", [])]
with pytest.raises(TypeError, match="name is a str, not Linear"):
    experiment.join(model)
with pytest.raises(TypeError, match="Module, not dict"):
    experiment.join("b", {})

federated.Experiment(name, model).end()  # as the page does
with pytest.raises(federated.Refused, match="has been ended"):
    experiment.run_round()
assert not list(member.rounds())
member.poll()
assert experiment.start_round().number == 2
experiment.end()
assert experiment.start_round().number == 3

for link in (f" {experiment.link}/\\n", f"https://host/s/Ab1?experiment={experiment.id}#token=x"):
    assert federated.Experiment("any", model, join=link).id == experiment.id

file = pathlib.Path(__file__).with_name("experiment.json")
invitation = {"version": 1, "name": "theirs", "id": experiment.id}
for text, cause in [
    ('{"lr": 0.1}', 'needs a "version".*your own, rename it'),
    ("{,}", "not JSON.*line 1"),
    (json.dumps(invitation | {"version": 2}), "version is 2"),
]:
    file.write_text(text)
    with pytest.raises(ValueError, match=cause):
        federated.Experiment(name, model)
file.write_text(json.dumps(invitation))
assert not federated.Experiment("theirs", model).is_manager and federated.Experiment(name, model).is_manager
experiment.delete()
"""

INVITING = """
from examples.player import play

def scenario(example, user):
    yield
    yield from user.choose({"Invite people": True})
    example.frames_a_round = 1
    yield from user.choose({"Play 10 rounds": True})
    yield from user.until(lambda: len(example.history) == 3)
    yield from user.choose({"Hill": False})
    yield from user.until(lambda: len(example.history) == 10)
    assert example.history[-1] < example.history[0]

globals().update(play(scenario))
"""


@contextlib.contextmanager
def running(server, folder, *flags):
    command = [*TORCHYARD, "run", "--server", server.link, *flags, str(folder)]
    environment = checkout_environment(PYTHONUNBUFFERED="1")
    environment["PYTHONPATH"] += f":{ROOT / 'tests'}"
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    output = process.communicate(timeout=180)[0]
    assert process.returncode == 0, output
    return output


def test_a_script_manages_members_with_buffers_and_shares_only_its_code(server, tmp_path):
    files = {
        "main.py": SEVERAL.encode(),
        "helper.py": b"",
        "parts/__init__.py": b"",
        "parts/deep.py": b"from . import deeper\nfrom ... import far",
        "parts/deeper.py": b"a syntax error",
        "unused.py": b"",
        "private.csv": b"",
        "given.bin": b"\xff",
    }
    (tmp_path / "parts").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with running(server, tmp_path) as process:
        link, *reasons = output_of(process).split()
    assert reasons == ["non-finite", "other-model"]
    assert files_behind(server, link).keys() == files.keys() - {"unused.py", "private.csv"} | {
        "experiment.json"
    }


def test_a_scripts_mishaps_are_named_and_hold_no_round_up(server, tmp_path):
    (tmp_path / "main.py").write_text(MISHAPS)
    with running(server, tmp_path) as process:
        ended, misnamed = output_of(process).splitlines()
    assert ended == "The manager has ended the experiment, so no round will come."
    assert misnamed.startswith("This project is invited to 'theirs', but the script names")


def test_a_notebooks_link_has_the_modules_that_its_cells_name(server, tmp_path):
    opening = (
        "import torch.yard.federated as f, torch\nprint(f.Experiment('cells', torch.nn.Linear(1, 1)).link)"
    )
    cells = [
        {"cell_type": "code", "source": each} for each in (opening, "!pip install -q torch\nimport helper")
    ]
    (tmp_path / "main.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    for name in ("helper.py", "unused.py"):
        (tmp_path / name).touch()
    with running(server, tmp_path / "main.ipynb") as process:
        link = output_of(process).strip()
    assert files_behind(server, link).keys() == {"main.ipynb", "helper.py", "experiment.json"}


def test_the_documented_script_is_both_manager_and_member(server, tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    (invited := tmp_path / "invited").mkdir()
    with running(server, tmp_path) as manager:
        for name, text in files_behind(server, manager.stdout.readline().split()[-1]).items():
            (invited / name).write_text(text)
        with running(server, invited) as one, running(server, invited) as two:
            weights = [json.loads(output_of(each).rpartition("weights")[2]) for each in (one, two, manager)]
    assert weights[0] == weights[1] == weights[2] == pytest.approx(list(range(1, 11)), abs=0.01)


@pytest.mark.long
def test_the_examples_simulated_members_go_on_through_the_server(server, tmp_path):
    shutil.copytree(EXAMPLES / "federated", tmp_path, dirs_exist_ok=True)
    (tmp_path / "main.py").replace(tmp_path / "example.py")
    (tmp_path / "main.py").write_text(INVITING)
    with running(server, tmp_path, "--frames", "2000") as process:
        output = output_of(process)
    assert "played to the end" in output
    invitation = files_behind(server, re.search(r"http\S+", output)[0])["experiment.json"]
    rounds = Remote(server, json.loads(invitation)["id"]).state["rounds"]
    assert (rounds[0]["samples"], rounds[-1]["samples"]) == (155, 135)
