"""Device labels. Every tensor is on the engine's device, but labels behave as devices do."""

from collections.abc import Sequence
from typing import Any

from torchyard.wire import catalog
from torchyard_client.core.catalog import Operation
from torchyard_client.core.handle import Handle
from torchyard_client.core.modes import modes
from torchyard_client.core.values import CPU, device
from torchyard_client.transport.errors import notice

_LABELS = {"cpu": CPU, "meta": device("meta"), "cuda": device("cuda", 0), "mps": device("mps", 0)}


def label_for(requested: Any) -> device:
    """The label that a tensor gets when a script asks for this device."""
    asked = requested if isinstance(requested, device) else device(requested)
    if asked.type not in _LABELS:
        raise RuntimeError(f"The device {asked.type!r} is not available in Torchyard; use cpu or cuda")
    if asked.type in ("cuda", "mps"):
        from torchyard_client.core.machine import facts  # which makes a call, and so uses this module

        if asked.index:
            raise RuntimeError(
                f"CUDA error: invalid device ordinal. A run has one device, so there is no {asked}"
            )
        if facts()["device"] != asked.type:
            notice(f"tensors labelled {asked.type} are computed by {facts()['backend']}, as all others are.")
    return _LABELS[asked.type]


def result_label(operation: Operation, handles: Sequence[Any], requested: str | None) -> device:
    """The label of a call's results. Raises PyTorch's error if its arguments' labels do not mix."""
    metas = [handle._meta for handle in handles if isinstance(handle, Handle)]
    if requested is not None:
        return label_for(requested)
    if operation.flags & catalog.FACTORY or not metas:
        return label_for(modes.default_device)
    if operation.flags & catalog.ANY_DEVICES:
        if operation.name.endswith(("getitem__", "setitem__")) and metas[0].device is CPU:
            indices = metas[1:] if "get" in operation.name else metas[1:-1]
            if any(meta.device is not CPU and meta.shape for meta in indices):
                raise RuntimeError(
                    "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
                )
        return metas[0].device
    # A CPU scalar may join tensors on any device.
    labels = list(dict.fromkeys(meta.device for meta in metas if meta.shape or meta.device is not CPU))
    if len(labels) > 1 and not operation.name.startswith("torch._foreach"):
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{labels[0]} and {labels[1]}!"
        )
    return labels[0] if labels else CPU
