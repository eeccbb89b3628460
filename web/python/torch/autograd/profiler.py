"""PyTorch's profiler, which runs on the engine: it times the operations, and not the script or the network."""

from contextlib import ContextDecorator
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from torch._refusals import missing_from, refused_class

from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.transport.session import session

EventList, emit_nvtx = (
    refused_class(f"{__name__}.{name}", "use a profile's key_averages()")
    for name in ("EventList", "emit_nvtx")
)
__getattr__ = missing_from(__name__)


class Averages(list[SimpleNamespace]):
    """One entry for each operation, or for each operation and its input shapes."""

    def __init__(self, remote: Remote, by_shape: bool) -> None:
        events = query("profile_averages", remote, by_shape)["events"]
        super().__init__(SimpleNamespace(**event) for event in events)
        self._remote, self._by_shape = remote, by_shape

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        return str(query("profile_table", self._remote, True, self._by_shape, sort_by, row_limit))

    def __str__(self) -> str:
        return self.table()


class profile:
    running: ClassVar[bool] = False

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_flops: bool = False,
        **others: Any,
    ) -> None:
        for name, value in others.items():
            if value:
                raise NotImplementedError(f"The profiler's {name} is not available in Torchyard")
        self.enabled = enabled
        self._options = (bool(use_cuda or use_device), record_shapes, profile_memory, with_flops)
        self._started: Remote | None = None
        self._finished: Remote | None = None

    def __enter__(self) -> Self:
        if self.enabled:
            if profile.running:
                raise RuntimeError("Profiler is already enabled on this thread")
            self._started = new_remote()
            query("start_profile", Loose(id_of(self._started)), *self._options)
            profile.running = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._started is not None:
            self._finished, self._started, profile.running = self._started, None, False
            query("stop_profiling", self._finished)

    def _results(self) -> Remote:
        if self._finished is None:
            raise RuntimeError("Profiler didn't finish running")
        return self._finished

    def key_averages(self, group_by_input_shape: bool = False) -> Averages:
        return Averages(self._results(), group_by_input_shape)

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        return str(query("profile_table", self._results(), False, False, sort_by, row_limit))

    def __str__(self) -> str:
        return "<unfinished torch.autograd.profile>" if self._finished is None else self.table()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The profiler's {name} is not available in Torchyard")


class record_function(ContextDecorator):
    """A label, which costs nothing while no profiler runs."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name
        self._open: list[Remote] = []

    def __enter__(self) -> Self:
        if profile.running:
            self._open.append(new_remote())
            with session.unrecorded():
                tell("start_label", Loose(id_of(self._open[-1])), self.name)
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            with session.unrecorded():
                tell("stop_profiling", self._open.pop())
