"""`torch.cpu`."""

from torch.cpu import amp as amp

from torchyard_client.core.machine import synchronize as synchronize


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> str:
    return "cpu"
