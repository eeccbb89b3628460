"""Data sets that live on the engine."""

from torch._refusals import missing_from
from torchvision.datasets.cifar import CIFAR10
from torchvision.datasets.folder import ImageFolder
from torchvision.datasets.mnist import MNIST, FashionMNIST
from torchvision.datasets.vision import VisionDataset

__all__ = ["CIFAR10", "MNIST", "FashionMNIST", "ImageFolder", "VisionDataset"]
__getattr__ = missing_from(
    __name__,
    "It has MNIST, FashionMNIST, CIFAR10 and ImageFolder; the server's owner adds other data with "
    "`torchyard datasets add`.",
)
