"""A transform as data. The engine runs a list of steps in one call, for one image or for a whole batch."""

import enum
import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from torchyard.wire.messages import ASK, CALL
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call, run
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import storage_of
from torchyard_client.core.keys import Loose
from torchyard_client.transport.session import session

_ALWAYS_NEW = frozenset({"normalize", "flip", "blur", "random_blur"})


class Shape(enum.Enum):
    """What a step does to an image's shape and dtype."""

    SAME = enum.auto()
    DERIVED = enum.auto()  # they follow from the input's
    FIXED = enum.auto()  # its height and width are the step's own
    RANDOM = enum.auto()


class Step(NamedTuple):
    name: str
    keywords: dict[str, Any]
    shape: Shape = Shape.SAME
    pil: bool | None = None  # whether it gives a PIL image; None if it gives what it gets
    loose: tuple[str, ...] = ()  # keywords that cannot change the result's form, so a new value costs no trip
    random: bool = False
    marked: bool | None = None  # likewise, whether it gives a `tv_tensors.Image`
    in_place: bool = False  # torchvision would write its result to its input

    @property
    def key(self) -> str:
        return repr((self.name, [item for item in self.keywords.items() if item[0] not in self.loose]))


def listed(steps: Sequence[Step]) -> list[Any]:
    return [[step.name, step.keywords] for step in steps if step.name]  # one with no name changes no pixel


def gives_pil(steps: Sequence[Step], pil: bool) -> bool:
    return next((step.pil for step in reversed(steps) if step.pil is not None), pil)


def gives_marked(steps: Sequence[Step], marked: bool) -> bool:
    return next((step.marked for step in reversed(steps) if step.marked is not None), marked)


def _call(operation: str, args: tuple[Any, ...], steps: Sequence[Step], predictable: bool) -> Any:
    predictable = predictable and all(step.shape is not Shape.RANDOM for step in steps)
    pipeline = Loose(json.dumps(listed(steps)), tuple(step.key for step in steps))
    return call(OPERATIONS[operation], (*args, pipeline), kind=CALL if predictable else ASK)


def transform_image(pixels: Any, pil: bool, steps: Sequence[Step]) -> Any:
    result = _call("transform_image", (pixels, pil), steps, True)
    always_new = any(step.name in _ALWAYS_NEW or step.pil for step in steps)
    if not (pil or always_new or pixels.requires_grad):
        # torchvision might have given its input or a view of it, which only the engine knows.
        storage_of(result).after_write = functools.partial(_write_through, pixels)
    return result


def _write_through(pixels: Any, written: Any) -> None:
    if session.recorder is not None:
        session.recorder.refuse(
            "changes a transformed image in place, which may change the transform's input"
        )
    run("write_through_", pixels, written)


def transform_samples(
    source: Any,
    at: int | list[int],
    size: tuple[int, int] | None,
    steps: Sequence[Step],
    must_wait: bool = False,
) -> Any:
    """`size` is that of the samples, or None if they differ."""
    if any(step.shape is Shape.FIXED for step in steps):
        size = (0, 0)  # whatever it is, it does not show in the result
    if isinstance(source, Handle) and storage_of(source).mirror is not None:
        # Only these rows are then compared with the script's array.
        whole: Any = source
        source = run("torch.stack", [whole[index] for index in ([at] if isinstance(at, int) else at)])
        at = 0 if isinstance(at, int) else list(range(len(at)))
    places = Loose(at, (None if isinstance(at, int) else len(at), size))
    return _call("transform_samples", (source, places), steps, size is not None and not must_wait)
