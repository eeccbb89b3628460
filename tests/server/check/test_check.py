"""`torchyard check`. This file needs only PyTorch and msgpack."""

import copy
import os
import re
import subprocess
import sys

import pytest

from support.scripts import ROOT
from support.second_device import GPUS, SECOND, environment
from support.second_device.card import Card
from torchyard.check.rig import Failed
from torchyard.check.trials import MODELS, trials

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CUDA and limits on memory")

TRIALS = {*MODELS, "compiled kernels", "mixed precision", "a bad label", "out of memory"}
WITHOUT_THE_SERVERS_PACKAGES = """
import runpy, sys
sys.modules.update(dict.fromkeys("fastapi numpy platformdirs pydantic sqlalchemy typer uvicorn uvloop".split()))
runpy.run_module("torchyard.check", run_name="__main__")
"""


class Checked:
    def __init__(self, device, variables, command=("-c", WITHOUT_THE_SERVERS_PACKAGES)):
        done = subprocess.run(
            [sys.executable, *command, "--device", device],
            env=os.environ | {"PYTHONPATH": str(ROOT / "server")} | variables,
            capture_output=True,
            text=True,
        )
        self.status, self.text = done.returncode, " ".join((done.stdout + done.stderr).split())
        self._rows = re.findall(r"^(ok|warning|FAILED) +(.+?)  ", done.stdout, re.MULTILINE)

    def marked(self, mark):
        return {name for found, name in self._rows if found == mark}


@pytest.mark.parametrize("device", ["cpu", *GPUS])
def test_a_sound_machine_passes_every_trial_and_hears_its_seats_and_speed(device):
    checked = Checked("auto" if device == SECOND else device, environment() if device == SECOND else {})
    assert checked.status == 0, checked.text
    assert checked.marked("ok") >= TRIALS | {"device"}, checked.text
    assert checked.marked("warning") <= {"confinement"}, checked.text
    assert re.search(r"seats \d+ seats? \(", checked.text)
    assert len(re.findall(r"[\d,]+ steps/s plain, [\d,]+ prepared", checked.text)) == len(MODELS)
    if device != "cpu":
        assert re.search(r"compute capability \d.*driver .*a context takes \d+ MiB", checked.text)
        assert "prepared as a CUDA graph" in checked.text


@pytest.mark.long
def test_a_kernel_that_is_a_little_wrong_fails_its_trial_alone(tmp_path):
    checked = Checked("cuda", Card.fitted(tmp_path, fault="wrong").environment)
    assert (checked.status, checked.marked("FAILED")) == (1, {"CNN"}), checked.text
    assert "where PyTorch on the CPU gives" in checked.text and "what to do Update NVIDIA's" in checked.text


@pytest.mark.long
@pytest.mark.parametrize(("device", "failed", "passed"), [("auto", "GPU", TRIALS), ("cuda", "device", set())])
def test_a_gpu_that_cannot_be_used_fails_the_command_with_what_to_do(tmp_path, device, failed, passed):
    card = Card.fitted(tmp_path, fault="old driver")
    checked = Checked(device, card.environment, command=("-m", "torchyard", "check"))
    assert (checked.status, checked.marked("FAILED")) == (1, {failed}), checked.text
    assert checked.marked("ok") & TRIALS == passed
    assert "too old (found version 12040). Update NVIDIA's driver" in checked.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"error": ""}, "raised nothing"),
        ({"error": "RuntimeError: CUDA error: device-side assert triggered"}, "raised RuntimeError"),
        ({"error": "IndexError: out of range"}, "raised IndexError: out of range"),
        ({"blames_the_loss": False}, "does not name the line"),
        ({"losses": [2.0, 0.9]}, "gave 0.9, where PyTorch on the CPU gives 1"),
    ],
)
def test_a_bad_label_passes_only_with_the_value_the_line_and_untouched_weights(change, words):
    (judge,) = (trial.judge for trial in trials("cuda") if trial.name == "a bad label")
    sound = {
        "error": "IndexError: Target 17 is out of bounds.",
        "blames_the_loss": True,
        "losses": [2.0, 1.0],
    }
    results = {"cpu": {"plain": sound, "prepared": sound}}
    results["cuda"] = copy.deepcopy(results["cpu"])
    assert "the run goes on" in judge(results, {"MLP": [2.0, 1.0]})
    results["cuda"]["prepared"] = sound | change
    with pytest.raises(Failed, match=f"prepared step on cuda {words}"):
        judge(results, {"MLP": [2.0, 1.0]})
