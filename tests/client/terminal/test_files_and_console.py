"""Files and the console under `torchyard run`, where the real packages are installed too."""

import subprocess

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from safetensors.numpy import load_file
from support.server import TORCHYARD, checkout_environment

SCRIPT = """
import argparse, time, torch
from safetensors.torch import save_file
from torch.utils.tensorboard import SummaryWriter
from tqdm import trange

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int)
total = torch.tensor([float(input("Start? "))])
writer = SummaryWriter("logs")
for step in trange(parser.parse_args().steps):
    total += 1
save_file({"total": total}, "total.safetensors")

total += 1
sent = torch.yard.stats()["messages"]
time.sleep(0)
print(torch.yard.stats()["messages"] - sent)
writer.add_scalar("total", total)
raise SystemExit(3)
"""


def test_a_script_reads_its_input_and_leaves_files_that_the_real_libraries_read(tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    ended = subprocess.run(
        [*TORCHYARD, "run", "main.py", "--", "--steps", "2"],
        cwd=tmp_path,
        env=checkout_environment(TORCHYARD_DEVICE="cpu"),
        input="5\n",
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (ended.returncode, ended.stdout) == (3, "Start? 1\n"), ended.stderr
    assert "2/2" in ended.stderr
    assert load_file(tmp_path / "total.safetensors")["total"].tolist() == [7]
    (logged,) = EventAccumulator(str(tmp_path / "logs")).Reload().Scalars("total")
    assert logged.value == 8
