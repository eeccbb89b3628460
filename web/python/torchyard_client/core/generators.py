"""Random number generators. Their state is on the engine."""

import random
from typing import Any, Self

from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.keys import Loose
from torchyard_client.core.values import device as Device
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn


def _seed(seed: Any) -> Loose:
    value = int(seed)
    if not -(2**63) <= value < 2**64:
        raise ValueError("Overflow when unpacking long long")
    return Loose(value)


class Generator:
    __module__ = "torch"

    def __init__(self, device: Any = "cpu") -> None:
        self.device = Device(device)
        self._default = False
        self._kept: Remote | None = None

    @property
    @in_turn
    def _remote(self) -> Remote:
        """Made at first use, since the default generators exist before there is an engine."""
        if self._kept is None:
            self._kept = new_remote()
            with session.unrecorded():
                tell("keep_generator", Loose(self._kept._id), self.device.type, self._default)
        return self._kept

    def manual_seed(self, seed: int) -> Self:
        tell("seed_generator", self, _seed(seed))
        return self

    def seed(self) -> int:
        fresh = random.SystemRandom().getrandbits(53)
        self.manual_seed(fresh)
        return fresh

    def initial_seed(self) -> int:
        return int(query("initial_seed", self))

    def get_state(self) -> Any:
        return query("generator_state", self).cpu()

    def set_state(self, state: Any) -> Self:
        query("set_generator_state", self, state)
        return self

    def clone_state(self) -> "Generator":
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.device,), (self.initial_seed(), None, self.get_state())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.set_state(state[2])


default_generator, accelerator_generator = Generator("cpu"), Generator("cuda")
default_generator._default = accelerator_generator._default = True


def manual_seed(seed: int) -> Generator:
    tell("manual_seed", _seed(seed))
    return default_generator
