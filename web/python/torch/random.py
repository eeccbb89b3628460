"""Seeds and generator state."""

import contextlib
from collections.abc import Iterator
from typing import Any

from torchyard_client.core.generators import accelerator_generator, default_generator, manual_seed

initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state


def set_rng_state(new_state: Any) -> None:
    default_generator.set_state(new_state)


def seed() -> int:
    fresh = default_generator.seed()
    manual_seed(fresh)
    return fresh


@contextlib.contextmanager
def fork_rng(
    devices: Any = None, enabled: bool = True, device_type: str = "cuda", **_: Any
) -> Iterator[None]:
    saved = [(each, each.get_state()) for each in (accelerator_generator, default_generator) if enabled]
    try:
        yield
    finally:
        for generator, state in saved:
            generator.set_state(state)


__all__ = ["fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]
