"""Data sets from the sandbox."""

import pytest

from browser.tab import Tab
from support.datasets import DEBIAN_FASHION
from support.mirror import Mirror
from support.server import Server

SCRIPT = """
import sys, torch
from torch.utils.data import DataLoader, Dataset, random_split
from torchvision import datasets, transforms as T, utils

try:
    datasets.MNIST("data", download=True)
except RuntimeError as error:
    print(error)

augment = T.Compose([T.RandomCrop(28, padding=2), T.RandomHorizontalFlip(), T.ToTensor()])
part, _ = random_split(datasets.FashionMNIST("data", download=True, transform=augment), [6400, 53600])
before = torch.yard.stats()
for images, labels in DataLoader(part, 64, shuffle=True, num_workers=2, pin_memory=True):
    pass
trips, received = (torch.yard.stats()[name] - before[name] for name in ("round_trips", "bytes_received"))
utils.save_image(images, "batch.png")
print("a batch:", list(images.shape), trips < 20, received < 200_000, "numpy" in sys.modules)

import numpy as np

class Points(Dataset):
    def __init__(self):
        self.x, self.y = np.random.rand(8, 3).astype("float32"), np.arange(8) % 2
    def __len__(self):
        return 8
    def __getitem__(self, index):
        return self.x[index], self.y[index]

for x, y in DataLoader(Points(), 4, num_workers=1):
    torch.nn.functional.cross_entropy(torch.nn.Linear(3, 2)(x), y).backward()
print("arrays:", y.tolist(), np.asarray(datasets.FashionMNIST("data")[0][0]).sum())
"""


@pytest.mark.skipif(not DEBIAN_FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.long
def test_the_server_downloads_a_data_set_and_its_batches_stay_there(new_profile, tmp_path):
    with (
        Mirror(DEBIAN_FASHION.parent) as mirror,
        Server(TORCHYARD_DATA_DIR=str(tmp_path), TORCHYARD_DATASET_MIRROR=mirror.url) as server,
    ):
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
        mirror.gate.clear()
        tab.start(SCRIPT)
        tab.wait_for_output("Downloading MNIST to the server: 0.0 of 11.6 MB")
        mirror.gate.set()
        output = tab.wait_for_end()
    assert "MNIST could not be downloaded (train-images-idx3-ubyte.gz from 127.0.0.1" in output
    assert "Fashion-MNIST is ready" in output
    assert "a batch: [64, 1, 28, 28] True True False" in output
    assert "arrays: [0, 1, 0, 1] 76247" in output
