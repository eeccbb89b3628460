"""`torch.sparse`: functions from the engine's allow-list, and the legacy constructors."""

from collections.abc import Callable
from typing import Any

from torchyard_client.core.conversion import LEGACY_NAMES
from torchyard_client.core.dispatch import namespace, run
from torchyard_client.core.handle import Handle
from torchyard_client.core.values import DTYPES, dtype


def _constructor(kind: dtype) -> Callable[..., Any]:
    def construct(*args: Any) -> Any:
        """From indices, values and perhaps a size; or, empty, from sizes."""
        if args and isinstance(args[0], Handle):
            return run("torch.sparse_coo_tensor", *args, dtype=kind)
        return run("torch.zeros", *(args or (0,)), dtype=kind).to_sparse()

    return construct


globals().update(namespace(__name__))
globals().update({f"{name}Tensor": _constructor(DTYPES[kind]) for kind, name in LEGACY_NAMES.items()})
