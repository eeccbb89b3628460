"""A defined call: runs it, learns its answer, and checks that answer on every later run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import torch

from torchyard.engine.ops import guards, operations, traits
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.placement import place
from torchyard.engine.ops.registry import Operation
from torchyard.engine.tensors.arguments import DTYPES, Compiler, Slots
from torchyard.engine.tensors.describe import Observer, byte_offset, form_of, is_alias
from torchyard.wire import catalog
from torchyard.wire.answers import Answer, Form
from torchyard.wire.messages import Definition, Misprediction, Mode, ProtocolError, pack

Expected = tuple[tuple[int, ...], tuple[int, ...], torch.dtype, bool]
_ONLY_TENSORS = frozenset({torch.Tensor})


def bind(
    operation: Operation,
    context: Context,
    label: str,
    kwargs: dict[str, Any],
    replayed: bool = False,
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The function to call on this engine, and its keywords less the device, which is ours to choose."""
    rest = {name: value for name, value in kwargs.items() if name != "device"}
    if operation.takes_context:
        return partial(operation.function, context), rest
    return guards.for_keywords(place(operation, context, label, "device" in kwargs, replayed), rest), rest


def _expected(form: Form) -> Expected:
    return form.shape, form.strides, DTYPES[form.dtype], form.requires_grad


class Signature:
    def __init__(self, definition: Definition, context: Context, is_watched: bool = False) -> None:
        self.definition = definition
        self.operation = operations.find(definition.operation)
        self.mode = context.modes.intern(Mode(*definition.mode), definition.label)
        self.answer: Answer | None = None
        self._counts = {"handle": definition.handle_count, "number": definition.number_count}
        self._size = definition.handle_count + definition.number_count
        if not 0 <= min(self._counts.values()) <= self._size <= 1_000_000:
            raise ProtocolError("A call has at most 1,000,000 tensors and numbers")
        slots: Slots = [None] * self._size
        compiler = Compiler(slots, self._slot)
        self._function, kwargs = bind(self.operation, context, definition.label, definition.kwargs)
        if is_watched:
            self._function = context.watch.around(self, self._function)
        self._args = compiler.sequence(definition.args)
        self._kwargs = compiler.keywords(kwargs) if kwargs else None
        self._constants = slots[self._size :]

    def _slot(self, tag: str, index: Any) -> int | None:
        if tag not in self._counts or not isinstance(index, int) or not 0 <= index < self._counts[tag]:
            return None
        return index + (self._counts["handle"] if tag == "number" else 0)

    def expect(self, answer: Answer, verify: bool = False) -> None:
        """With `verify`, the next call is watched and held to every detail, not just to its results' forms."""
        self.answer, self._verify = answer, verify
        self._leaves = answer.leaves()
        # After a failure, a call is skipped unless it only keeps the engine in step with what the client knows.
        name = self.operation.name
        self.is_skippable = name in ("run_program", "keep_snapshot") or (
            bool(answer.outputs or answer.writes) and name != "write_storage"
        )
        # The client works out where an index starts, so that offset differs from call to call.
        located = self.operation.stem != "__getitem__"
        self._outputs = [
            (_expected(output.form), output.shares, output.offset if located else None)
            for output in answer.outputs
        ]
        self._changes = [(change.handle, _expected(change.form)) for change in answer.changes]
        count = self._counts["handle"]
        self._single = answer.structure == {"handle": count}
        self._all_new = self._leaves == list(range(count, count + len(self._leaves)))
        # Most results lie at the start of memory of their own.
        is_fresh = all(shares is None and not offset for _, shares, offset in self._outputs)
        self._fresh = [expected for expected, _, _ in self._outputs] if is_fresh else None

    def _slots(self, handles: list[Any], numbers: list[Any]) -> Slots:
        if len(handles) + len(numbers) != self._size:
            raise ProtocolError(f"{self.operation.name} was defined with other arguments")
        return [*handles, *numbers, *self._constants]

    def result(self, handles: list[Any], numbers: list[Any]) -> Any:
        slots = self._slots(handles, numbers)
        if self._kwargs is None:
            return self._function(*self._args(slots))
        return self._function(*self._args(slots), **self._kwargs(slots))

    def ask(self, handles: list[Any], numbers: list[Any]) -> tuple[Answer, list[torch.Tensor]]:
        """Run the call and describe it. Gives the answer and the new tensors."""
        operation = self.operation
        slots = self._slots(handles, numbers)
        args, kwargs = self._args(slots), self._kwargs(slots) if self._kwargs else {}
        observer = Observer(handles)
        result = self._function(*args, **kwargs)
        if operation.writes_all:
            written = list(traits.tensors_in(handles))
        else:
            written = traits.written(operation.stem, operation.in_place, args, kwargs)
        factory = bool(operation.flags & catalog.FACTORY)
        static = not operation.stem or traits.is_static(operation.stem, factory, args, kwargs)
        answer = observer.answer(result, written, static)
        answer = answer._replace(raises=traits.possible_errors(operation.stem, args, kwargs, observer.new))
        if operation.stem in traits.ABSOLUTE_OFFSETS:
            answer = answer._replace(outputs=[output._replace(offset=None) for output in answer.outputs])
        if answer.static:
            self.expect(answer)
        return answer, observer.new

    def call(self, handles: list[Any], numbers: list[Any]) -> Sequence[torch.Tensor]:
        """Run the call and hold it to its answer. Gives the new tensors."""
        if self._verify:
            return self._verified(handles, numbers)
        result = self.result(handles, numbers)
        new = (result,) if self._single else self._match(result, handles)
        if self._fresh is None or self._changes:
            self._check_all(new, handles)
            return new
        for tensor, expected in zip(new, self._fresh):  # noqa: B905
            if (
                (tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad) != expected
                or tensor._base is not None
                or tensor.storage_offset()
                or (handles and tensor is handles[0])
            ):
                self._check_all(new, handles)
                break
        return new

    def _check_all(self, new: Sequence[torch.Tensor], handles: list[Any]) -> None:
        count = len(handles)
        for tensor, (expected, shares, offset) in zip(new, self._outputs):  # noqa: B905
            self._check(tensor, expected)
            if shares is None:
                if count and (
                    tensor is handles[0] or (tensor._base is not None and _aliases(tensor, handles))
                ):
                    raise self._mismatch("shares memory with an argument")
                start = 0
            else:
                source = handles[shares] if shares < count else new[shares - count]
                if not is_alias(tensor, source):
                    raise self._mismatch("does not share memory with its argument")
                start = byte_offset(source)
            if offset is not None and byte_offset(tensor) != start + offset:
                raise self._mismatch("lies at another place in its storage")
        for index, expected in self._changes:
            self._check(handles[index], expected)

    def _verified(self, handles: list[Any], numbers: list[Any]) -> list[torch.Tensor]:
        expected = self.answer
        assert expected is not None
        answer, new = self.ask(handles, numbers)
        if self._essence(answer) != self._essence(expected):
            self.expect(expected, verify=True)
            raise self._mismatch("is not what an earlier run saw")
        return new

    def _essence(self, answer: Answer) -> bytes:
        """An answer less what may rightly differ: how views were made, names, and where an index starts."""

        def bare(part: Any) -> Any:
            return part._replace(form=part.form._replace(view=0), history=part.history and part.history.flows)

        outputs, changes = [*map(bare, answer.outputs)], [*map(bare, answer.changes)]
        if self.operation.stem == "__getitem__":
            outputs = [output._replace(offset=None) for output in outputs]
        return pack(answer._replace(outputs=outputs, changes=changes, raises=()))

    def _match(self, result: Any, handles: list[Any]) -> Sequence[torch.Tensor]:
        if result is None and not self._leaves:
            return ()
        is_flat = type(result) in (list, tuple) and _ONLY_TENSORS.issuperset(map(type, result))
        if is_flat and self._all_new and len(result) == len(self._leaves):
            return cast(Sequence[torch.Tensor], result)
        tensors = list(traits.tensors_in(result))
        if len(tensors) != len(self._leaves):
            raise self._mismatch(f"holds {len(tensors)} tensors, not {len(self._leaves)}")
        known = list(handles)
        for index, tensor in zip(self._leaves, tensors, strict=True):
            if index == len(known):
                known.append(tensor)
            elif known[index] is not tensor:
                raise self._mismatch("is not the tensor that was passed in")
        return known[len(handles) :]

    def _check(self, tensor: torch.Tensor, expected: Expected) -> None:
        if (tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad) != expected:
            raise self._mismatch(f"is {form_of(tensor)[:4]}, not {expected}")

    def _mismatch(self, problem: str) -> Misprediction:
        return Misprediction(
            f"Torchyard mispredicted {self.operation.name}: its result {problem}. "
            "This is a fault in Torchyard; the result was discarded."
        )


def _aliases(tensor: torch.Tensor, handles: list[Any]) -> bool:
    return any(isinstance(other, torch.Tensor) and is_alias(tensor, other) for other in handles)
