"""A prepared step, sent as a job, does what `prepared.run` would have done."""

import json
import os
import subprocess

import pytest

import safetensors.torch
from support.scripts import yard
from support.second_device import SECOND

SCRIPT = """
    import json
    from pathlib import Path
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.2), nn.Linear(8, 1))
    data, targets = torch.randn(64, 4), torch.randn(64, 1)
    shift = torch.zeros(4, requires_grad=True)
    generator = torch.Generator().manual_seed(3)
    adam = torch.optim.AdamW([{"params": model[0].parameters(), "lr": 0.03}, {"params": model[4].parameters()}])
    sgd = torch.optim.SGD([shift], lr=0.001, momentum=0.9)  # whose gradient is never cleared

    @torch.compile
    def step(targets, shift):
        rows = torch.randint(64, (16,), generator=generator)
        adam.zero_grad()
        loss = F.mse_loss(model(data[rows] + shift), targets[rows])
        loss.backward()
        adam.step()
        sgd.step()
        return loss

    def run(steps):
        losses = []
        prepared.run(steps, on_progress=losses.extend)
        return losses

    prepared = step.prepare(targets, shift)
    Path("fresh.sh").write_text(prepared.request(5).curl())
    fresh = run(5)
    adam.param_groups[1]["lr"] = 0.02
    prepared.request(20, names=model, title="Trained").save()
    print(json.dumps([fresh, run(20), {name: t.flatten().tolist() for name, t in model.state_dict().items()}]))

    row, history = data[0], shift * 2
    default = torch.default_generator
    for unfit in (lambda: data.add_(row.sum()).sum(), lambda: history.sum(), lambda: torch.rand((), generator=default)):
        try:
            torch.compile(unfit).prepare().request(1)
        except ValueError as error:
            print(error)
"""


@pytest.mark.parametrize("device", ["cpu", SECOND])
def test_a_request_trains_exactly_as_the_prepared_step_goes_on_to(request, tmp_path, device):
    server = request.getfixturevalue("second_server" if device == SECOND else "server")
    first, *refusals = yard(SCRIPT, tmp_path, device).lines
    fresh, losses, weights = json.loads(first)

    environment = {**os.environ, "SERVER": server.url, "TOKEN": server.token, "no_proxy": "*"}
    accepted = json.loads(subprocess.check_output(["sh", tmp_path / "fresh.sh"], env=environment))
    assert server.http.get(f"/api/v1/jobs/{accepted['id']}?wait=60").json()["losses"] == fresh

    parts = {"request": "job.json", "safetensors": "job.safetensors"}
    files = {part: (tmp_path / name).read_bytes() for part, name in parts.items()}
    done = server.http.post("/api/v1/submit?wait=60", files=files)
    assert (done.json()["title"], done.json()["losses"]) == ("Trained", losses)
    trained = safetensors.torch.load(server.http.get(done.headers["location"] + "/weights").content)
    assert {name: trained[name].flatten().tolist() for name in weights} == weights

    for refusal, words in zip(
        refusals, ("share their memory", "computed outside", "default_generator"), strict=True
    ):
        assert words in refusal
