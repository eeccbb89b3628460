"""Lets a library take the path that it keeps for compilers, on which it reads no tensor's value."""

import sys

from torchyard_client.compiled.guards.origins import Origin, origins
from torchyard_client.transport.session import session


def is_compiling() -> bool:
    """True for an installed library while a step is recorded. PyTorch and the script keep their plain paths."""
    if session.recorder is None or not session.recorder.is_of_a_step:
        return False
    return origins[sys._getframe(1).f_code.co_filename] is Origin.LIBRARY
