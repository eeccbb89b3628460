"""Results that are still being computed, and the callbacks that hear when they are ready."""

from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator
from time import perf_counter
from typing import Any

from torchyard_client.core import reading
from torchyard_client.core.handle import Handle
from torchyard_client.session import session

PREFETCH_BYTES = 2**20
Callback = Callable[[Any], Any]


def tensors_in(value: Any) -> Iterator[Handle]:
    if isinstance(value, Handle):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Handle):
        return change(value)
    if isinstance(value, dict):
        items = {name: map_tensors(item, change) for name, item in value.items()}
        return items if type(value) is dict else _rebuilt(value, items)
    if isinstance(value, list | tuple):
        parts = [map_tensors(item, change) for item in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    return value


def _rebuilt(original: dict[Any, Any], items: dict[Any, Any]) -> dict[Any, Any]:
    made = original.copy()
    made.update(items)
    return made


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
                if tensor._storage.mirror is not None:
                    tensor._storage.mirror.upload_changes(tensor)
                fits = tensor._meta.nbytes <= budget
                budget -= tensor._meta.nbytes * fits
                self._fetches.append(reading.Fetch(tensor, values=fits))
        self._requests = [fetch.request for fetch in self._fetches] or [session.barrier()]
        self.positions = range(first, session.position)

    def send(self) -> None:
        session.submissions.append(self)
        session.flush()

    def is_done(self) -> bool:
        return self._requests[-1].done

    def _error(self) -> Exception | None:
        own = [failure for failure in session.failures if failure.position in self.positions]
        session.failures = [failure for failure in session.failures if failure not in own]
        failures = own + [request.failure for request in self._requests if request.failure]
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
        return session.backend

    def submit(self, on_done: Callback | None = None, on_error: Callback | None = None) -> Any:
        """Have `on_done(result)` called between frames once this is computed. Never waits."""
        if self._since is None:
            mark(self, session.position, {})
        Submission(self, self._since, on_done, on_error).send()
        return self

    def __await__(self) -> Generator[Any, None, Any]:
        Submission(self, self._since, None, None).wait()
        return self
        yield


_containers: dict[type, type] = {}


def _reduce_as_plain(container: Any, protocol: Any) -> Any:
    """A result is saved or copied as an ordinary container."""
    kind = type(container).__bases__[0]
    items = list(container.items() if isinstance(container, dict) else container)
    # PyTorch's restricted unpickler knows OrderedDict, but not the built-in containers as callables.
    return OrderedDict if kind is dict else kind, tuple(items) if hasattr(kind, "_fields") else (items,)


def mark(value: Any, since: int, stats: dict[str, Any]) -> Any:
    """Make a step's return value into a result, which for a container means a subclass of its type."""
    kind = type(value)
    if isinstance(value, list | tuple | dict) and not isinstance(value, Submittable):
        if kind not in _containers:
            members = {"__module__": kind.__module__, "__reduce_ex__": _reduce_as_plain}
            _containers[kind] = type(kind.__name__, (kind, Submittable), members)
        value = _containers[kind](*value) if hasattr(value, "_fields") else _containers[kind](value)
    if isinstance(value, Submittable):
        value._since = since  # type: ignore[misc]
        value.stats = stats  # type: ignore[misc]
    return value
