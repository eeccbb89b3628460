"""Adjustments that the browser makes when a package is first imported."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torchyard_client.patches import numpy_core, numpy_integers, psutil

_USERS_OF_NUMPY = ("torch.nn.functional", "torch.amp.autocast_mode", "torch.testing._comparison")


def _numpy(np: Any) -> None:
    """PyTorch looks for NumPy once, at its own import, and may have been told that there is none."""
    numpy_integers.widen_methods()
    for name in _USERS_OF_NUMPY:
        if name in sys.modules:
            vars(sys.modules[name]).update(np=np, HAS_NUMPY=True)


def _tqdm(package: Any) -> None:
    package.tqdm.monitor_interval = 0  # the monitor is a thread, which not every browser can start
    # The console can redraw only its last line, so nested bars take turns on it.
    package.tqdm.moveto = lambda bar, lines: None
    notebook = package.notebook = sys.modules["tqdm.notebook"] = ModuleType("tqdm.notebook")
    vars(notebook).update(
        tqdm=package.tqdm, tqdm_notebook=package.tqdm, trange=package.trange, tnrange=package.trange
    )


AFTER_IMPORT: dict[str, Callable[[Any], object]] = {
    "accelerate": lambda _: sys.modules.setdefault("psutil", psutil),
    "numpy._distributor_init": numpy_core.widen,
    "numpy._core._multiarray_umath": numpy_integers.widen_compiled_functions,
    "numpy._core._type_aliases": numpy_integers.widen_aliases,
    "numpy": _numpy,
    "numpy.ma.core": numpy_integers.widen_counts,
    "numpy.random.mtrand": numpy_integers.widen_random,
    "tqdm": _tqdm,
}
