"""Lets `torch.get_rng_state()` stand for dropout too, which draws on the device though it is labelled `cpu`.

The CPU's state holds 624 numbers of 32 bits in words of 64, and PyTorch ignores the upper halves. The device's
state travels in those, after its length, so the whole is still a state that native PyTorch can load.
"""

import zlib

import torch

_UPPER_HALVES = slice(7, 7 + 2 * 624, 2)


def joined(cpu_state: torch.Tensor, device_state: torch.Tensor) -> torch.Tensor:
    spare = cpu_state.view(torch.int32)[_UPPER_HALVES]
    spare[0] = len(device_state)
    spare[1 : 1 + len(device_state)] = device_state
    return cpu_state


def restore(generator: torch.Generator, cpu_state: torch.Tensor) -> None:
    """A state from a machine without this device seeds it, so that equal states still give equal draws."""
    spare, length = cpu_state.clone().view(torch.int32)[_UPPER_HALVES], len(generator.get_state())
    if spare[0] == length:
        generator.set_state(spare[1 : 1 + length].to(torch.uint8))
    else:
        generator.manual_seed(zlib.crc32(bytes(cpu_state.tolist())))
