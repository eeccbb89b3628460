"""`torchyard check`, as its owner runs it. This file needs only PyTorch and msgpack."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.second_device.card import Card
from torchyard.check.rig import Failed, Outcome
from torchyard.check.trials import MODELS, trials

TRIALS = [*MODELS, "compiled kernels", "mixed precision", "a bad label", "out of memory"]
ABSENT = "fastapi starlette pydantic uvicorn uvloop websockets typer platformdirs numpy PIL sqlalchemy tqdm"


def check(folder, **variables):
    """Every process of it finds the server's other packages missing. Gives the status, the marks and the words."""
    for name in ABSENT.split():
        (folder / f"{name}.py").write_text(
            f"raise ModuleNotFoundError('No module named {name}', name='{name}')"
        )
    paths = [str(folder), variables.pop("PYTHONPATH", str(Path(__file__).parents[2] / "server"))]
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-P", "-m", "torchyard.check"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    marks = {name.strip(): mark for mark, name in re.findall(r"^(ok|FAILED) +(.{18})", done.stdout, re.M)}
    return done.returncode, marks, " ".join(done.stdout.split())


@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.long), "second", pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_a_sound_machine_passes(tmp_path, device):
    variables = (
        Card.fitted(tmp_path / "card").environment if device == "second" else {"TORCHYARD_DEVICE": device}
    )
    status, marks, words = check(tmp_path, **variables)
    assert status == 0, words
    assert [marks[name] for name in TRIALS] == ["ok"] * len(TRIALS)
    assert re.search(r"\d+ seats? \(.* steps/s plain.* This machine works", words)
    assert "Scripts will be warned" not in words
    assert ("a context takes" in words) == (device != "cpu")


@pytest.mark.long
def test_a_gpu_that_computes_wrongly_fails_with_the_numbers_and_advice(tmp_path):
    status, marks, words = check(tmp_path, **Card.fitted(tmp_path / "card", fault="wrong").environment)
    assert (status, [name for name, mark in marks.items() if mark == "FAILED"]) == (1, ["CNN"])
    assert re.search(r"where PyTorch on the CPU gives [\d.]+ what to do Update NVIDIA's driver", words)


@pytest.mark.long
@pytest.mark.parametrize(("device", "failed"), [("auto", "GPU"), ("cuda", "device")])
def test_an_old_driver_fails_although_the_cpu_works(tmp_path, device, failed):
    variables = Card.fitted(tmp_path / "card", fault="old driver").environment | {"TORCHYARD_DEVICE": device}
    status, marks, words = check(tmp_path, **variables)
    assert (status, [name for name, mark in marks.items() if mark == "FAILED"]) == (1, [failed])
    assert "too old (found version 12040). Update NVIDIA's driver" in words
    assert ("MLP" in marks) == (device == "auto")


@pytest.mark.parametrize(
    ("name", "result", "words"),
    [
        ("MLP", {"losses": {"plain steps": [2.0, float("nan")]}}, "Plain steps gave nan"),
        ("MLP", {"losses": {"prepared steps": []}}, "gave 0 numbers"),
        ("compiled kernels", [3.1], "gave 3.1"),
        ("mixed precision", {"dtype": "torch.float32"}, "computed in float32"),
        ("mixed precision", {"dtype": "torch.float16", "losses": [2.0, 2.0]}, "gave 2,"),
        ("a bad label", {"error": ""}, "raised nothing"),
        ("a bad label", {"error": "RuntimeError: CUDA error: 17\nmore"}, "raised RuntimeError"),
        ("a bad label", {"error": "IndexError: Target 17", "losses": [2.0, 1.5]}, "gave 1.5"),
        ("out of memory", {"error": "OutOfMemoryError: CUDA out of memory"}, "raised OutOfMemoryError"),
    ],
)
def test_each_trial_can_fail(name, result, words):
    (trial,) = (trial for trial in trials("cuda") if trial.name == name)
    with pytest.raises(Failed, match=words):
        trial.judge(Outcome(result, []), {"MLP": [2.0, 1.0], "kernels": [3.0]})
