"""Federated experiments by REST, and what their rounds should give."""

import os
import re
import secrets
import subprocess
import sys

import torch

from safetensors.torch import load, save, save_file
from support.server import ROOT, wait_until

SCRIPT, NATIVE_MEMBER = (
    re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    for page in ("docs/learn/federated.md", "docs/reference/experiments.md")
)
COEFFICIENTS = torch.tensor([4.0, -7, 1, 9, -2, 0.5, 6, -3, 8, 2])


class Remote:
    """An experiment as one person reaches it. By default that is the owner."""

    def __init__(self, server, key, headers=None):
        self.server, self.id, self.headers = server, key, headers

    @classmethod
    def open(cls, server, weights, headers=None, **query):
        answer = try_to_open(server, weights, headers, **query)
        assert answer.status_code == 200, answer.text
        return cls(server, answer.json()["id"], headers)

    def __call__(self, method, path="", **options):
        url = f"/api/v1/experiments/{self.id}/{path}".removesuffix("/")
        return self.server.http.request(method, url, headers=self.headers, **options)

    @property
    def state(self):
        return self("GET").raise_for_status().json()

    @property
    def members(self):
        return {member["name"]: member["state"] for member in self.state["members"]}

    @property
    def weights(self):
        return load(self("GET", "weights").content)

    def join(self, name, key=None):
        return self("POST", "members", json={"name": name, "key": key}).raise_for_status().json()["key"]

    def start(self, **fields):
        return self("POST", "rounds", json=fields).raise_for_status().json()["number"]

    def send(self, key, number, weights, samples=1, loss=()):
        content = weights if isinstance(weights, bytes) else save(weights)
        query = {"samples": samples, "loss": loss}
        return self("PUT", f"members/{key}/updates/{number}", content=content, params=query)

    def wait_for(self, number):
        return wait_until(lambda: self.state["rounds"][number - 1 :], 120)[0]


def try_to_open(server, weights, headers=None, **query):
    content = weights if isinstance(weights, bytes) else save(weights)
    query = {"name": secrets.token_hex(4), **query}
    return server.http.post("/api/v1/experiments", params=query, content=content, headers=headers)


def files_behind(server, link):
    share = server.http.get(link).headers["location"]
    return server.http.get(share.replace("/s/", "/api/v1/shares/")).json()["files"]


def data_of(samples):
    generator = torch.Generator().manual_seed(samples)
    x = torch.randn(samples, 10, generator=generator)
    return {"x": x, "y": (x @ COEFFICIENTS + 0.05 * torch.randn(samples, generator=generator)).unsqueeze(1)}


def trained(weights, samples, epochs):
    """What the member with that much data should return."""
    model, data = torch.nn.Linear(10, 1), data_of(samples)
    model.load_state_dict(weights)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(data["x"]), data["y"]).backward()
        optimizer.step()
    return model.state_dict()


def check_round(experiment, before, counts, epochs):
    updates = {samples: trained(before, samples, epochs) for samples in counts}
    for name, tensor in experiment.weights.items():
        mean = sum(samples * update[name].double() for samples, update in updates.items()) / sum(counts)
        torch.testing.assert_close(tensor, mean.float(), rtol=1e-5, atol=1e-5)


def start_native_member(experiment, folder, samples):
    save_file(data_of(samples), folder / "data.safetensors")
    (folder / "member.py").write_text(NATIVE_MEMBER)
    command = [
        sys.executable,
        "member.py",
        f"{experiment.server.url}/experiments/{experiment.id}",
        "data.safetensors",
    ]
    environment = os.environ | {"TOKEN": experiment.server.token, "no_proxy": "*", "PYTHONPATH": ""}
    return subprocess.Popen(command, cwd=folder, env=environment)
