"""`torch.mps`."""

from torchyard_client.core.generators import accelerator_generator
from torchyard_client.core.machine import empty_cache as empty_cache
from torchyard_client.core.machine import facts
from torchyard_client.core.machine import synchronize as synchronize


def is_available() -> bool:
    return bool(facts()["device"] == "mps")


def manual_seed(seed: int) -> None:
    if is_available():
        accelerator_generator.manual_seed(seed)
