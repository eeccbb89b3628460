"""Adjusts `torch.distributions`, whose checks of arguments and samples would each cost a round trip.

The first check from each line waits, and raises PyTorch's own error. Later ones are queued unless a `try` could
catch theirs, like any call whose error depends on values.
"""

import sys
from types import ModuleType
from typing import Any

import torch

from torchyard_client.core.dispatch import tell
from torchyard_client.core.internals import meta_of
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.catching import could_catch
from torchyard_client.transport.session import session

_passed: set[tuple[Any, ...]] = set()


def _is_all_true(valid: Any) -> bool:
    checker = sys._getframe(1).f_locals
    distribution, parameter = type(checker["self"]).__name__, checker.get("param")
    kind = (distribution, parameter, meta_of(valid), script_line())
    if kind not in _passed or could_catch(["ValueError"]):
        with session.unrecorded():
            if not valid.all():
                return False
        _passed.add(kind)
        if session.recorder is None:
            return True
    if parameter is None:
        wanted = f"value argument to be within the support ({checker['support']!r}) of the distribution {distribution}"
    else:
        wanted = f"parameter {parameter} of distribution {distribution} to satisfy the constraint {checker['constraint']!r}"
    tell("require", valid, f"Expected {wanted.partition('tensor(')[0]}, but found invalid values")
    return True


class _Torch:
    """`torch` as the one module that makes these checks sees it."""

    _is_all_true = staticmethod(_is_all_true)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def patch(distributions: ModuleType) -> None:
    vars(sys.modules["torch.distributions.distribution"])["torch"] = _Torch()
