"""Printing is done by PyTorch on the engine, with the script's options."""

from typing import Any

from torchyard_client.core.dispatch import ask
from torchyard_client.core.keys import Loose
from torchyard_client.transport.session import session

_PROFILES: dict[str, dict[str, float]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": float("inf"), "edgeitems": 3, "linewidth": 80},
}
_options: dict[str, Any] = {**_PROFILES["default"], "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    _options.update(_PROFILES.get(profile or "", {}))
    _options.update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


def format_tensor(tensor: Any, prefix: str) -> str:
    if session.recorder is not None:
        session.recorder.refuse_read()
    storage = tensor._storage
    if storage.mirror is not None:
        storage.mirror.upload_changes(tensor)
    state = (storage, storage.version, tensor._meta, prefix, *_options.values())
    if tensor._printed is None or tensor._printed[0] != state or tensor.requires_grad:
        options = Loose(list(_options.values()))
        tensor._printed = (state, ask("format_tensor", tensor, str(tensor._meta.device), prefix, options))
    return str(tensor._printed[1])
