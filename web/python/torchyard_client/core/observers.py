"""Lets a stand-in for one of PyTorch's transforms observe the calls that a function makes, and so check itself."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from torchyard.wire.catalog import DRAWS
from torchyard.wire.messages import Definition
from torchyard_client.core import dispatch
from torchyard_client.core.handle import Handle
from torchyard_client.transport import turns

_OUR_OWN = ("write_storage", "view_storage")
"""These keep NumPy's memory in step, whenever that is due."""


class ObservedCall(NamedTuple):
    definition: Definition
    numbers: list[Any]
    inputs: list[Any]
    """Tensors and generators."""
    outputs: list[Handle]
    written: list[Handle]

    @property
    def name(self) -> str:
        """Without its namespace, or the mark of an in-place form."""
        return self.definition.operation.rpartition(".")[2].strip("_")

    def is_draw(self) -> bool:
        """Whether it draws random numbers. The dropout inside attention and recurrent layers is not seen."""
        if "dropout" not in self.name:
            return self.definition.operation.rpartition(".")[2].rstrip("_") in DRAWS
        given = self.constants()
        return any(each is True for each in given) and any(
            type(each) is float and 0 < each < 1 for each in given
        )

    def constants(self) -> list[Any]:
        """Every argument that is no tensor."""
        return [*_leaves([self.definition.args, self.definition.kwargs]), *_leaves(self.numbers)]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and value.keys() & {"handle", "number"}:
        return
    if isinstance(value, dict) and "float" in value:
        value = float(value["float"])
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value if value == value else "nan"


class Observer:
    def __init__(self, observe: Callable[[ObservedCall], None]) -> None:
        self._observe = observe

    def before(self, *_: Any) -> None:
        pass

    def after(self, signature: Any, plan: Any, handles: list[Any], numbers: list[Any]) -> None:
        definition = signature.definition
        if definition.operation not in _OUR_OWN:
            count, written = definition.handle_count, [handles[index] for index in plan.writes]
            self._observe(ObservedCall(definition, numbers, handles[:count], handles[count:], written))


@contextlib.contextmanager
def observing(observe: Callable[[ObservedCall], None]) -> Iterator[None]:
    """`observe` gets each call once it is made, and may raise."""
    observer = Observer(observe)
    with turns.section():
        dispatch.watchers.insert(0, observer)
        try:
            yield
        finally:
            dispatch.watchers.remove(observer)
