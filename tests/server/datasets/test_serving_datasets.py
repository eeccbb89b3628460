"""From a mirror or the operator's folder, through a real server or `torchyard run`, to a script."""

import json
import os
import secrets
import subprocess
import sys

import numpy as np
import pytest

from support.datasets import DEBIAN_FASHION, write_pictures
from support.server import Server, checkout_environment
from torchyard.wire.datasets import FOLDER_VARIABLE

needs_fashion = pytest.mark.skipif(not DEBIAN_FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")

TUTORIAL = """
import json, torch, torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

torch.manual_seed(0)
transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.286,), (0.353,))])
train = datasets.FashionMNIST("./data", train=True, download=True, transform=transform)
test = datasets.FashionMNIST("./data", train=False, transform=transform)
model = nn.Sequential(
    nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(400, 64), nn.ReLU(), nn.Linear(64, 10),
)
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
for epoch in range(2):
    for images, labels in DataLoader(train, batch_size=128, shuffle=True, num_workers=2, pin_memory=True):
        optimizer.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
with torch.no_grad():
    correct = sum((model(images).argmax(1) == labels).sum().item() for images, labels in DataLoader(test, 1000))
print(json.dumps({"accuracy": correct / len(test), **torch.yard.stats()}))
"""


@needs_fashion
@pytest.mark.long
def test_a_tutorial_cnn_reaches_85_percent_on_a_set_that_the_server_downloads(command, mirror, tmp_path):
    (mirror.folder / "fashion-mnist").symlink_to(DEBIAN_FASHION)
    (tmp_path / "main.py").write_text(TUTORIAL)
    with Server(TORCHYARD_DATA_DIR=str(tmp_path / "servers"), TORCHYARD_DATASET_MIRROR=mirror.url) as server:
        done = command("run", "main.py", "--server", server.link)
    result = json.loads(done.stdout)
    assert result["accuracy"] >= 0.85
    assert result["round_trips"] < 150  # for 938 steps
    assert result["bytes_received"] < 2e6  # two shuffles; the images are 55 MB
    assert "Fashion-MNIST is ready" in done.stderr
    assert len(mirror.requests) == 4


@needs_fashion
def test_run_downloads_for_its_own_engine_once_and_shows_progress(command, mirror, tmp_path):
    (tmp_path / "main.py").write_text(
        "import torchvision\n"
        "data = torchvision.datasets.FashionMNIST('data', download=True)\n"
        "print(len(data), data.classes[data[0][1]], data.data.sum().item(), 'web/python' in torchvision.__file__)"
    )
    variables = {"TORCHYARD_DATASET_MIRROR": mirror.url, "TORCHYARD_DEVICE": "cpu"}
    assert "could not be downloaded" in command("run", "main.py", status=1, **variables).stderr
    (mirror.folder / "fashion-mnist").symlink_to(DEBIAN_FASHION)
    first, second = (command("run", "main.py", **variables) for _ in range(2))
    assert first.stdout == second.stdout == "60000 Ankle boot 3431114169 True\n"
    assert "Downloading Fashion-MNIST" in first.stderr
    assert (second.stderr, len(mirror.requests)) == ("", 5)


def test_a_running_servers_confined_engines_read_and_transform_what_is_added(server, command, tmp_path):
    np.savez(tmp_path / "points.npz", x=np.arange(4.0))
    for name, path in (("points", "points.npz"), ("photos", write_pictures(tmp_path / "pictures", 2))):
        command("datasets", "add", name, path, "--data-dir", os.environ["TORCHYARD_DATA_DIR"])
    (tmp_path / "main.py").write_text(
        "import torch\n"
        "from torchvision import datasets, transforms as T\n"
        "augment = T.Compose([T.RandomResizedCrop(8), T.RandomRotation(9), T.ColorJitter(1, 1, 1, 0.5), T.ToTensor()])\n"
        "photos = datasets.ImageFolder('data/photos/val', augment)\n"
        "images, labels = next(iter(torch.utils.data.DataLoader(photos, 4)))\n"
        "print(photos.classes, list(images.shape), labels.tolist(), torch.yard.dataset('points')['x'].tolist())"
    )
    done = command("run", "main.py", "--server", server.link)
    assert done.stdout == "['ants', 'bees'] [4, 3, 8, 8] [0, 0, 1, 1] [0.0, 1.0, 2.0, 3.0]\n"


def test_a_download_needs_a_living_runs_ticket_and_a_standard_name(server):
    run_id = secrets.token_hex(16)
    ticket = server.http.post("/api/v1/runs", json={"id": run_id, "build": server.health["build"]}).json()[
        "ticket"
    ]

    def ask(name, body):
        headers = {"Origin": "null", "Authorization": ""}
        return server.http.post(
            f"/api/v1/runs/{run_id}/datasets/{name}", content=body, headers=headers
        ).json()

    assert ask("cifar10", "wrong")["type"].endswith("no-such-run")
    assert ask("imagenet", ticket)["type"].endswith("no-such-dataset")
    assert ask("cifar10", ticket)["state"] in ("downloading", "failed")
    server.http.delete(f"/api/v1/runs/{run_id}")
    assert ask("cifar10", ticket)["type"].endswith("no-such-run")


CONFINED = """
import json, os
from torchyard.engine.system.confinement import confine
def can(*args):
    try:
        return bool(os.open(*args))
    except OSError:
        return False
print(json.dumps([confine("cpu"), can("datasets/x", os.O_RDONLY), can("datasets/x", os.O_WRONLY),
                  can("token", os.O_RDONLY), can("datasets/link", os.O_RDONLY)]))
"""


def test_of_the_data_folder_a_confined_engine_may_only_read_the_data_sets(tmp_path):
    (tmp_path / "datasets").mkdir()
    for name in ("token", "datasets/x"):
        (tmp_path / name).touch()
    (tmp_path / "datasets/link").symlink_to("../token")
    environment = checkout_environment(**{FOLDER_VARIABLE: str(tmp_path / "datasets")})
    gaps, *allowed = json.loads(
        subprocess.check_output([sys.executable, "-c", CONFINED], env=environment, cwd=tmp_path)
    )
    if gaps:
        pytest.skip(" ".join(gaps))
    assert allowed == [True, False, False, False]
