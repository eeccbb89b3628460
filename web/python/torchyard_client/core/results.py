"""Results that are still being computed, and the callbacks that hear when they are ready."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from time import perf_counter
from typing import Any

from torchyard.wire.answers import Answer, History, Output
from torchyard_client.core import keys, machine, reading
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.handle import Handle, Meta, Storage, contiguous_form
from torchyard_client.core.internals import upload_changes
from torchyard_client.core.modes import modes
from torchyard_client.core.values import MEMORY_FORMATS
from torchyard_client.core.views import current_meta
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

PREFETCH_BYTES = 2**20
Callback = Callable[[Any], Any]


def tensors_in(value: Any) -> Iterator[Handle]:
    if isinstance(value, Handle):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def map_tensors(value: Any, change: Callable[[Any], Any], kind: Any = Handle) -> Any:
    """A copy of nested containers, in their own types, with each tensor changed."""
    if isinstance(value, kind):
        return change(value)
    if not isinstance(value, list | tuple | dict):
        return value
    items = value.values() if isinstance(value, dict) else value
    return _rebuilt(value, type(value), [map_tensors(item, change, kind) for item in items])


def _rebuilt(original: Any, kind: Any, items: Iterable[Any]) -> Any:
    """A container like `original`. Its class's constructor may take anything, so it is not called."""
    if kind is tuple or kind is list:
        return kind(items)
    made: Any
    if isinstance(original, tuple):
        made = tuple.__new__(kind, items)
    elif isinstance(original, list):
        made = list.__new__(kind)
        list.extend(made, items)
    else:
        base: Any = OrderedDict if isinstance(original, OrderedDict) else dict
        made = base.__new__(kind)
        for key, item in zip(original, items, strict=True):
            base.__setitem__(made, key, item)
        if isinstance(original, defaultdict):
            made.default_factory = original.default_factory
    if (attributes := getattr(original, "__dict__", None)) is original:
        made.__dict__ = made
    elif attributes:
        # Some classes hold each item as an attribute too.
        pairs = zip(
            *(each.values() if isinstance(each, dict) else each for each in (original, made)), strict=True
        )
        replaced = {id(old): new for old, new in pairs}
        vars(made).update({name: replaced.get(id(each), each) for name, each in attributes.items()})
    return made


def copy_of(tensor: Any) -> Any:
    """A contiguous clone. Its form is known here, so even the first does not wait for the engine."""
    meta = current_meta(tensor)
    if not meta.plain or type(tensor) not in keys.PLAIN:
        return tensor.clone()
    learns = meta.requires_grad and modes.grad
    form = contiguous_form(meta.form.shape, meta.form.dtype)
    form = form._replace(requires_grad=learns, is_leaf=not learns, inference=modes.inference)
    answer = Answer(
        {"handle": 1}, [Output(form, History("CloneBackward0", [0]) if learns else None, offset=0)]
    )
    layout = {"memory_format": MEMORY_FORMATS["contiguous_format"]}
    return call(OPERATIONS["Tensor.clone"], (tensor,), layout, lambda _: answer)


class Submission:
    """Waits for everything queued since `since`, and fetches up to 1 MB of `value`'s tensors."""

    def __init__(
        self, value: Any, since: int | None, on_done: Callback | None, on_error: Callback | None
    ) -> None:
        if session.recorder is not None:
            session.recorder.refuse("submits a result")
        for name, callback in (("on_done", on_done), ("on_error", on_error)):
            if callback is not None and not callable(callback):
                raise TypeError(f"{name} must be a function, not {type(callback).__name__}")
        self._value, self._on_done, self._on_error = value, on_done, on_error
        self._started = perf_counter()
        first, budget = session.position if since is None else since, PREFETCH_BYTES
        self._fetches = []
        for tensor in tensors_in(value):
            if tensor._meta.dense:
                upload_changes(tensor)
                fits = tensor._meta.nbytes <= budget
                budget -= tensor._meta.nbytes * fits
                self._fetches.append(reading.Fetch(tensor, values=fits))
        self._requests = [fetch.request for fetch in self._fetches] or [session.barrier()]
        self.positions = range(first, session.position)
        self.hears_errors = on_error is not None

    @in_turn
    def send(self) -> None:
        if self.hears_errors:
            session.resume(self.positions.start)
        session.submissions.append(self)
        session.flush()

    def is_done(self) -> bool:
        return self._requests[-1].done

    def _error(self) -> Exception | None:
        if not self.hears_errors:
            session.raise_failures()
        own = [failure for failure in session.failures if failure.position in self.positions]
        session.failures = [failure for failure in session.failures if failure not in own]
        failures = own + [request.failure for request in self._requests if request.failure]
        if own:
            session.recover()
        if failures:
            return session.error_for(failures[0])
        for fetch in self._fetches:
            fetch.finish()
        for result in self._value if type(self._value) is list else [self._value]:
            if isinstance(result, Submittable) and result._since is not None:
                result.stats["milliseconds"] = (perf_counter() - self._started) * 1000
        return None

    def deliver(self) -> None:
        error = self._error()
        if error is None:
            if self._on_done is not None:
                self._on_done(self._value)
        elif self._on_error is not None:
            self._on_error(error)
        else:
            raise error

    def wait(self) -> None:
        session.wait_for(self._requests[-1])
        self.deliver()
        session.raise_failures()


class Submittable:
    __slots__ = ()
    _since: int | None
    stats: dict[str, Any]

    @property
    def backend(self) -> str:
        """What computes this result, such as "PyTorch 2.13.0 on CPU"."""
        return machine.backend()

    def submit(self, on_done: Callback | None = None, on_error: Callback | None = None) -> Any:
        """Have `on_done` called between frames with this result, as it is now. Never waits."""
        self._submission(on_done, on_error)[0].send()
        return self

    def __await__(self) -> Generator[Any, None, Any]:
        submission, snapshot = self._submission(None, None)
        submission.wait()
        return snapshot
        yield

    @in_turn
    def _submission(self, on_done: Callback | None, on_error: Callback | None) -> tuple[Submission, Any]:
        """A later call may write to the tensors before the callback runs, so that gets copies of them."""
        if self._since is None:
            mark(self, session.position, {})
        if "steps" in self.stats:  # a prepared step's results are copies already
            return Submission(self, self._since, on_done, on_error), self
        copies: list[tuple[Handle, tuple[Storage, int, Meta], Handle]] = []

        def copy(tensor: Any) -> Any:
            copies.append((tensor, (tensor._storage, tensor._storage.version, tensor._meta), copy_of(tensor)))
            return copies[-1][2]

        def arrived(value: Any) -> None:
            for tensor, state, made in copies:  # so that reading an unchanged original needs no round trip
                if made._meta.plain and tensor._meta.plain and (data := reading.cached(made)) is not None:
                    tensor._read = (*state, data)
            if on_done is not None:
                on_done(value)

        snapshot = mark(map_tensors(self, copy), self._since, self.stats)
        heard = arrived if on_done is None or callable(on_done) else on_done
        return Submission(snapshot, self._since, heard, on_error), snapshot


_containers: dict[type, type] = {}


def _reduce_as_plain(container: Any, protocol: Any) -> Any:
    """A result is saved or copied as an ordinary container."""
    kind = type(container).__bases__[0]
    if kind in (dict, list, tuple):
        # PyTorch's restricted unpickler knows OrderedDict, but not the built-in containers as callables.
        return (OrderedDict, (list(container.items()),)) if kind is dict else (kind, (list(container),))
    return _with_type(container, kind).__reduce_ex__(protocol)


def _with_type(container: Any, kind: type) -> Any:
    return _rebuilt(container, kind, container.values() if isinstance(container, dict) else container)


def mark(value: Any, since: Any, stats: dict[str, Any]) -> Any:
    """Make a step's return value into a result, which for a container means a subclass of its type."""
    kind = type(value)
    if isinstance(value, list | tuple | dict) and not isinstance(value, Submittable):
        if kind not in _containers:
            members = {"__module__": kind.__module__, "__reduce_ex__": _reduce_as_plain}
            _containers[kind] = type(kind.__name__, (kind, _SubmittableContainer), members)
        value = _with_type(value, _containers[kind])
    if isinstance(value, _SubmittableContainer):
        _marks[id(value)] = (since, stats)
    elif isinstance(value, Submittable):
        value._since = since  # type: ignore[misc]
        value.stats = stats  # type: ignore[misc]
    return value


_marks: dict[int, tuple[int, dict[str, Any]]] = {}
"""Kept apart from the containers, whose attributes may be their items."""


class _SubmittableContainer(Submittable):
    __slots__ = ()
    _since: Any = property(lambda self: _marks.get(id(self), (None,))[0])
    stats: Any = property(lambda self: _marks.get(id(self), (None, {}))[1])

    def __del__(self, marks: dict[int, Any] = _marks) -> None:  # bound here, since globals are gone at exit
        marks.pop(id(self), None)
