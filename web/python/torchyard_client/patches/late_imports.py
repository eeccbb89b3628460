"""Adjustments that the browser makes when a package is first imported."""

import sys
from collections.abc import Callable
from typing import Any

from torchyard_client.patches import numpy_core, numpy_integers, progress_bars, psutil

_USERS_OF_NUMPY = ("torch.nn.functional", "torch.amp.autocast_mode", "torch.testing._comparison")


def _numpy(np: Any) -> None:
    """PyTorch looks for NumPy once, at its own import, and may have been told that there is none."""
    numpy_integers.widen_methods()
    for name in _USERS_OF_NUMPY:
        if name in sys.modules:
            vars(sys.modules[name]).update(np=np, HAS_NUMPY=True)


AFTER_IMPORT: dict[str, Callable[[Any], object]] = {
    "accelerate": lambda _: sys.modules.setdefault("psutil", psutil),
    "numpy._distributor_init": numpy_core.widen,
    "numpy._core._multiarray_umath": numpy_integers.widen_compiled_functions,
    "numpy._core._type_aliases": numpy_integers.widen_aliases,
    "numpy": _numpy,
    "numpy.ma.core": numpy_integers.widen_counts,
    "numpy.random.mtrand": numpy_integers.widen_random,
    "tqdm": progress_bars.use_text_bars,
}
