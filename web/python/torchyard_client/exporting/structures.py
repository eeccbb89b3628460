"""Takes a model's arguments or its result apart into tensors, and a structure in which each is a number."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from torchyard_client.core.handle import Handle


def flatten(value: Any, tensors: list[Any], role: str) -> Any:
    """Appends its tensors to `tensors`, and gives a number for each, within `{"tuple" or "list" or "dict": items}`."""
    if isinstance(value, Handle):
        tensors.append(value)
        return len(tensors) - 1
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {"dict": [[key, flatten(item, tensors, role)] for key, item in value.items()]}
    if dataclasses.is_dataclass(value):
        return flatten(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, tensors, role
        )
    if isinstance(value, list | tuple):
        return {
            "list" if isinstance(value, list) else "tuple": [flatten(item, tensors, role) for item in value]
        }
    raise RuntimeError(
        f"A saved model's {role} may hold tensors, and tuples, lists and dicts of them, "
        f"and this one has a {value.__class__.__name__}"
    )
