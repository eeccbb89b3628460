"""The engine's device, and its names."""

import torch

CPU = torch.device("cpu")
GPU = torch.device("cuda")
"""The one place that names it, so that the tests can put a second device here."""


def open_device(name: str) -> torch.device:
    return GPU if name == "cuda" else torch.device(name)


def is_gpu(device: torch.device) -> bool:
    return device.type == GPU.type


def name_of(device: torch.device) -> str:
    return "cuda" if is_gpu(device) else device.type


def describe_device(device: str) -> str:
    name = torch.cuda.get_device_name() if device == "cuda" else device.upper()
    return f"PyTorch {torch.__version__.split('+')[0]} on {name}"
