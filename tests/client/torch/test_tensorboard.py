"""Our event files, read by real TensorBoard and compared with those of PyTorch's own SummaryWriter."""

import io

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from support.scripts import native, yard

WRITER = """
from torch.utils.tensorboard import SummaryWriter
writer = SummaryWriter("logs")
"""

EVERYTHING = """
import matplotlib.pyplot as plt, numpy as np
weight = torch.ones(1, requires_grad=True)
for step in range(3):
    writer.add_scalar("loss/é", weight * 0.1, step)
    writer.add_scalar("count", torch.arange(5)[step], torch.tensor(step), new_style=True)
    writer.add_scalar("plain", np.float32(step) / 3, -step, walltime=5, new_style=True, double_precision=True)
    writer.add_scalars("both/sides", {"train": weight.bfloat16(), "test": step}, step)
    weight.data += 1
writer.add_scalar("diverged", float("inf"))
values = torch.randn(500)
writer.add_histogram("default", values, 1)
writer.add_histogram("ten", values.double(), 1, bins=10)
writer.add_histogram("fewer", values.numpy(), 1, max_bins=100)
writer.add_histogram("auto", torch.arange(50), 1, bins="auto")
writer.add_histogram("constant", torch.zeros(3), 1)
writer.add_histogram_raw("raw", 0, 2, 3, 3, 5, [1, 2], [1, 2])
writer.add_image("colour", torch.rand(3, 4, 5) * 1.2, 2)
writer.add_image("grey", np.arange(12, dtype="uint8").reshape(3, 4), dataformats="HW")
writer.add_image("clear", torch.rand(4, 5, 4), dataformats="HWC")
writer.add_images("grid", torch.rand(11, 1, 2, 3))
plt.figure(figsize=(2, 1)); plt.plot(values[:9])
writer.add_figure("figure", plt.gcf())
assert not plt.get_fignums()
writer.add_text("note", "<b>naïve</b>", 3)
writer.add_audio("tone", torch.linspace(-1, 1, 50), sample_rate=8000)
writer.add_pr_curve("curve", torch.rand(40) > 0.5, torch.rand(40), num_thresholds=9)
settings = {"lr": 0.1, "kind": "sgd", "on": True, "none": None}
writer.add_hparams(settings, {"score": weight}, {"kind": ["sgd", "adam"]}, "trial")
writer.close()
writer.add_scalar("reopened", 1)
writer.close()
with SummaryWriter("logs/resumed", purge_step=4) as resumed:
    resumed.add_scalar("loss", 1, 4)
"""


def _comparable(value):
    if value.HasField("image"):
        picture = Image.open(io.BytesIO(value.image.encoded_image_string))
        return value.image.width, value.image.height, picture.mode, picture.tobytes()
    if value.HasField("histo"):
        histo = value.histo
        figures = [histo.min, histo.max, histo.num, histo.sum, histo.sum_squares, *histo.bucket_limit]
        return [*figures, *histo.bucket]
    if value.metadata.plugin_data.plugin_name == "hparams":
        return HParamsPluginData.FromString(value.metadata.plugin_data.content)
    return value


def _summaries(folder):
    found = {}
    for path in sorted(folder.rglob("*tfevents*")):
        run = str(path.parent.relative_to(folder))
        for event in LegacyEventFileLoader(str(path)).Load():
            if event.HasField("session_log"):
                found[run, "restart", event.step] = event.session_log
            for value in event.summary.value:
                found[run, value.tag, event.step] = _comparable(value)
    return found


def _scalars(folder, tag):
    return [(event.step, event.value) for event in EventAccumulator(str(folder)).Reload().Scalars(tag)]


def test_every_summary_is_what_pytorch_writes(tmp_path):
    for name, run in (("native", native), ("ours", yard)):
        (tmp_path / name).mkdir()
        ended = run(WRITER + EVERYTHING, tmp_path / name)
        assert ended.status == 0, ended.err
    expected, actual = _summaries(tmp_path / "native"), _summaries(tmp_path / "ours")
    assert len(expected) > 30
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        assert actual[key] == (pytest.approx(value, rel=1e-5) if isinstance(value, list) else value), key


@pytest.mark.parametrize("ending", ["pass", "raise ValueError", "raise SystemExit(3)"])
def test_logging_a_tensor_never_waits_and_needs_no_close(tmp_path, ending):
    source = f"""
from torchyard_client import scalars
scalars.listeners.append(lambda scalar: scalar.step == 299 and print(*scalar[:4]))
total = torch.zeros(())
total += 1
before = torch.yard.stats()["round_trips"]
for step in range(300):
    total += 1
    writer.add_scalar("total", total, step)
print(torch.yard.stats()["round_trips"] - before)
{ending}
"""
    assert yard(WRITER + source, tmp_path).out.splitlines() == ["0", "logs total 299 301.0"]
    assert _scalars(tmp_path / "logs", "total") == [(step, step + 2) for step in range(300)]


def test_what_cannot_be_written_gets_a_notice_or_an_error(tmp_path):
    source = """
writer.add_graph(nn.Linear(1, 1), torch.ones(1))
writer.add_embedding(torch.ones(2, 2), metadata=["a", "b"])
for add in (writer.add_scalar, writer.add_image):
    try:
        add("x", torch.ones(2, 2))
    except AssertionError as error:
        print(error)
x = torch.ones(2)
for index in (0, 7):
    writer.add_scalar("x", x[torch.tensor([index])], index)
"""
    run = yard(WRITER + source, tmp_path)
    assert "one element" in run.out
    assert "input_format: CHW" in run.out
    assert "add_graph is not available" in run.err
    assert "add_embedding is not available" in run.err
    assert run.status == 1
    assert "IndexError" in run.err
    assert _scalars(tmp_path / "logs", "x") == [(0, 1)]
