"""The named tuples that `max`, `sort`, `linalg.svd` and the like return."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

_types: dict[str, type] = {}


class _Named(tuple[Any, ...]):
    __match_args__: tuple[str, ...]

    def __repr__(self) -> str:
        fields = ",\n".join(
            f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True)
        )
        return f"torch.return_types.{type(self).__name__}(\n{fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self).__name__, self.__match_args__, tuple(self))


def _rebuild(name: str, fields: Sequence[str], values: Sequence[Any]) -> Any:
    return return_type(name, fields)(values)


def return_type(name: str, fields: Sequence[str]) -> type:
    if name not in _types:
        members: dict[str, Any] = {field: property(itemgetter(index)) for index, field in enumerate(fields)}
        members |= {"__match_args__": tuple(fields), "__module__": "torch.return_types"}
        _types[name] = type(name, (_Named,), members)
    return _types[name]
