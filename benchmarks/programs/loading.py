"""Training the mlp from a DataLoader. The timed part includes starting the loader."""

import importlib
import itertools
import sys
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, random_split

from benchmarks.programs.meter import Figures, Meter, catch_up
from benchmarks.programs.workloads import build

BATCH = 64


class Measurements(Dataset[tuple[Tensor, Tensor]]):
    """A user's own: it indexes tensors, and does some arithmetic on each sample."""

    def __init__(self, count: int) -> None:
        self.features, self.labels = torch.rand(count, 784), torch.randint(10, (count,))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return (self.features[index] - 0.5) / 0.25, self.labels[index]


def _torchvision() -> Any:
    # One built for another build of PyTorch cannot register its detection operators, and needs none here.
    sys.modules["torchvision._meta_registrations"] = ModuleType("unused")
    return importlib.import_module("torchvision")


def torchvision_version() -> Figures:
    return {"version": _torchvision().__version__ if find_spec("torchvision") else None}


@cache
def _fashion_mnist(root: str) -> Any:
    transforms = _torchvision().transforms
    augment = [transforms.RandomCrop(28, padding=4), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    return _torchvision().datasets.FashionMNIST(root, transform=transforms.Compose(augment))


def fashion_mnist(root: str, batches: int) -> Figures:
    torch.manual_seed(0)
    training, _ = random_split(_fashion_mnist(root), [55_000, 5_000])
    return _train(training, batches)


def own_dataset(batches: int) -> Figures:
    torch.manual_seed(0)
    return _train(Measurements(BATCH * batches), batches)


def _train(dataset: Any, batches: int) -> Figures:
    work = build("mlp")
    catch_up()
    meter, losses = Meter(), []
    for x, y in itertools.islice(DataLoader(dataset, batch_size=BATCH, shuffle=True), batches):
        losses.append(work.step(x.flatten(1), y).detach())
    values = torch.stack(losses).tolist()
    return meter.stop(steps=batches, samples=BATCH * batches, losses=values[:20])
