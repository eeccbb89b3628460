"""Jobs: programs written by hand, run by an engine joined in memory."""

import copy
import json
import re

import pytest
import torch

from support.scripts import ROOT
from torchyard.engine.process.executor import Executor
from torchyard.wire.jobs import decode_job_reply, encode_job, listed_losses
from torchyard.wire.program import ProgramError

DOCUMENTED = re.search(r"```json\n(.*?)```", (ROOT / "docs/reference/programs.md").read_text(), re.S)
BODY = json.loads(DOCUMENTED[1])


def run_job(body):
    class Connection:
        replies = []  # noqa: RUF012
        receive = staticmethod(lambda: encode_job(body))
        send = staticmethod(lambda message: Connection.replies.append(decode_job_reply(message)))

    with torch.enable_grad():
        Executor(Connection, torch.device("cpu")).serve_one()
    *progress, end = Connection.replies
    return [loss for report in progress for loss in listed_losses(report["losses"])], end


def changed(path, value):
    body = target = copy.deepcopy(BODY)
    for step in path[:-1]:
        target = target[step]
    target[path[-1]] = value
    return body


@pytest.mark.parametrize(
    "optimizer", [BODY["optimizer"], {"kind": "Adam", "betas": [0.8, 0.9]}, {"kind": "RMSprop"}]
)
def test_the_documented_job_trains_as_native(optimizer):
    losses, end = run_job({**BODY, "optimizer": optimizer, "steps": 20})
    x, y, w, b = (torch.tensor(BODY["tensors"][name], dtype=torch.float32) for name in "xywb")
    settings = {name: value for name, value in optimizer.items() if name != "kind"}
    native, expected = (
        getattr(torch.optim, optimizer["kind"])([w.requires_grad_(), b.requires_grad_()], **settings),
        [],
    )
    for _ in range(20):
        native.zero_grad()
        loss = torch.nn.functional.mse_loss(torch.nn.functional.linear(x, w, b), y)
        loss.backward()
        native.step()
        expected.append(loss.item())
    assert losses == pytest.approx(expected, rel=1e-4)
    assert end["result"]["tensors"]["w"][0] == pytest.approx(w[0].tolist(), rel=1e-4)


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        (["program", "version"], 3, "program.version"),
        (["program", "ops", 0, "label"], "tpu", "program.ops[0].label"),
        (["program", "ops", 0, "args", 0], {"ref": "nothing"}, "program.ops[0].args"),
        (["program", "ops", 0, "args", 0], json.loads("[" * 60 + "]" * 60), "program.ops[0].args"),
        (["program", "ops", 1, "out"], "x", "program.ops[1].out"),
        (["program", "opps"], [], "program.opps"),
        (["optimizer", "kind"], "Newton", "optimizer.kind"),
        (["tensors"], {}, "tensors.x"),
        (["steps"], 0, "steps"),
        (["steps"], True, "steps"),
    ],
)
def test_a_malformed_job_is_refused_by_field_before_it_reaches_an_engine(path, value, field):
    with pytest.raises(ProgramError) as refusal:
        encode_job(changed(path, value))
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("path", "value", "field", "words"),
    [
        (["tensors", "x"], [[1, 2], [3, 4]], "program.ops[0]", "shapes cannot be multiplied"),
        (["tensors", "x"], [[1], [3, 4]], "tensors.x", "expected sequence of length 1"),
        (["tensors", "y"], {"dtype": "int64", "values": [1.5]}, "tensors.y", "cannot represent"),
        (["optimizer", "lr"], -1, "program.optimizers.optimizer", "Invalid learning rate"),
        (["optimizer", "learning_rate"], 1, "program.optimizers.optimizer", "no setting 'learning_rate'"),
    ],
)
def test_a_job_that_pytorch_refuses_names_the_field(path, value, field, words):
    _, end = run_job(changed(path, value))
    assert end["error"]["field"] == field
    assert words in end["error"]["message"]


def test_a_diverged_loss_is_still_json():
    losses, end = run_job({**changed(["optimizer", "lr"], 1e9), "steps": 30})
    assert losses[-1] == "nan"
    json.dumps(end, allow_nan=False)
