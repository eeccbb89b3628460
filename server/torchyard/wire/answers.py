"""What the engine reports about a call, and what the client predicts when it makes the call again.

Tensors are named by index: first the call's handles, then its new outputs.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# `Form.view` is a sum of these, or zero for a tensor that is no view.
VIEW = 1
VIEW_OF_LEAF = 2  # of a leaf that requires a gradient
VIEW_RESTRICTED = 4  # times PyTorch's "creation meta": made under no_grad, or one of several outputs


class Form(NamedTuple):
    """All that a later call's answer can depend on, short of a tensor's values."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    requires_grad: bool = False
    is_leaf: bool = True
    layout: str = "strided"
    conj: bool = False
    neg: bool = False
    inference: bool = False
    view: int = 0


class History(NamedTuple):
    name: str  # of its grad_fn
    flows: Sequence[int]  # the handles that its gradient reaches


class Output(NamedTuple):
    form: Form
    history: History | None = None
    shares: int | None = None  # whose storage it uses
    offset: int | None = None  # in bytes, from `shares` or from its own storage's start; None if unknown
    base: int | None = None  # a tensor whose base, or which itself, is this one's `_base`


class Change(NamedTuple):
    """An argument whose form or history the call replaced."""

    handle: int
    form: Form
    history: History | None


class Answer(NamedTuple):
    structure: Any = None  # the result as an argument value, with {"handle": index} for each tensor
    outputs: Sequence[Output] = ()
    changes: Sequence[Change] = ()
    writes: Sequence[int] = ()  # the handles whose values may have changed
    static: bool = True  # the answer does not depend on any tensor's values
    raises: Sequence[str] = ()  # the types of error that other values could cause

    def leaves(self) -> list[int]:
        """The index of each tensor in the result, in order."""
        return list(_leaves(self.structure))


def _leaves(structure: Any) -> Iterator[int]:
    if isinstance(structure, dict) and "handle" in structure:
        yield structure["handle"]
    elif isinstance(structure, dict | list | tuple):
        for item in structure.values() if isinstance(structure, dict) else structure:
            yield from _leaves(item)


def read_form(data: Sequence[Any]) -> Form:
    return Form(tuple(data[0]), tuple(data[1]), *data[2:])


def read_answer(data: Sequence[Any]) -> Answer:
    structure, outputs, changes, writes, static, raises = data
    return Answer(
        structure,
        [Output(read_form(form), history and History(*history), *rest) for form, history, *rest in outputs],
        [Change(index, read_form(form), history and History(*history)) for index, form, history in changes],
        writes,
        static,
        raises,
    )
