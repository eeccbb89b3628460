"""Thread pools for a Python that does one thing at a time: each task runs to its end when it is submitted."""

import contextvars
import errno
import importlib
import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool
from types import ModuleType
from typing import Any, Self

from torchyard_client.core.modes import modes

Function = Callable[..., Any]

_NO_PROCESSES = "A script in the browser cannot start processes. Use a ThreadPool, or a loop"


def install() -> None:
    ThreadPoolExecutor.submit = _submit  # type: ignore[method-assign]
    # Python's own module cannot be imported here, since it needs the pipes between processes.
    pools = sys.modules["multiprocessing.pool"] = vars(multiprocessing)["pool"] = ModuleType(
        "multiprocessing.pool"
    )
    vars(pools).update(ThreadPool=ThreadPool, AsyncResult=AsyncResult, Pool=_refuse_processes)
    # Libraries such as gymnasium import these two for a class that few scripts use. The compiled module that they
    # need is then taken away again, since others take it for a sign that there are processes.
    compiled = sys.modules["_multiprocessing"] = ModuleType("_multiprocessing")
    vars(compiled).update(SemLock=_Semaphore, sem_unlink=_refuse_processes)
    for name in ("connection", "synchronize"):
        importlib.import_module(f"multiprocessing.{name}")
    del sys.modules["_multiprocessing"]


def _refuse_processes(*args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(_NO_PROCESSES)


class _Semaphore:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, *args: Any) -> None:
        raise OSError(errno.ENOSYS, _NO_PROCESSES)  # as on other systems without them, which tqdm allows for


def _submit(executor: Any, function: Function, /, *args: Any, **kwargs: Any) -> Future[Any]:
    if executor._broken:
        raise BrokenThreadPool(executor._broken)
    if executor._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    try:
        _initialize(executor)
        result = _as_another_thread(function, *args, **kwargs)
    except KeyboardInterrupt:
        raise  # Stop is meant for the script, and no thread would get it
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)
    return future


def _initialize(executor: Any) -> None:
    if "_is_initialized" not in vars(executor):
        executor._is_initialized = True
        try:
            _as_another_thread(executor._create_worker_context().initialize)
        except Exception as error:
            executor._initializer_failed()
            raise BrokenThreadPool(executor._broken) from error


def _as_another_thread(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A new thread has no context variables, and is outside `no_grad`, `autocast` and `with torch.device`."""
    with modes.as_new_thread():
        return contextvars.Context().run(function, *args, **kwargs)


class AsyncResult:
    def __init__(
        self, future: Future[Any], callback: Function | None, error_callback: Function | None
    ) -> None:
        self._future = future
        if callback and self.successful():
            callback(future.result())
        elif error_callback and not self.successful():
            error_callback(future.exception())

    def get(self, timeout: float | None = None) -> Any:
        return self._future.result()

    def successful(self) -> bool:
        return self._future.exception() is None

    def ready(self) -> bool:
        return True

    def wait(self, timeout: float | None = None) -> None:
        """The task has run already."""


class ThreadPool:
    """`multiprocessing.pool.ThreadPool`, which is also `multiprocessing.dummy.Pool`."""

    def __init__(
        self, processes: int | None = None, initializer: Any = None, initargs: tuple[Any, ...] = ()
    ) -> None:
        self._executor = ThreadPoolExecutor(processes, initializer=initializer, initargs=initargs)

    def apply_async(
        self,
        func: Function,
        args: Iterable[Any] = (),
        kwds: dict[str, Any] | None = None,
        callback: Function | None = None,
        error_callback: Function | None = None,
    ) -> AsyncResult:
        return AsyncResult(self._executor.submit(func, *args, **kwds or {}), callback, error_callback)

    def starmap_async(
        self,
        func: Function,
        iterable: Iterable[Iterable[Any]],
        chunksize: int | None = None,
        callback: Function | None = None,
        error_callback: Function | None = None,
    ) -> AsyncResult:
        futures = [self._executor.submit(func, *args) for args in iterable]
        return self.apply_async(lambda: [each.result() for each in futures], (), {}, callback, error_callback)

    def map_async(self, func: Function, iterable: Iterable[Any], *args: Any, **kwargs: Any) -> AsyncResult:
        return self.starmap_async(func, zip(iterable), *args, **kwargs)

    def apply(self, func: Function, args: Iterable[Any] = (), kwds: dict[str, Any] | None = None) -> Any:
        return self.apply_async(func, args, kwds).get()

    def starmap(self, func: Function, iterable: Iterable[Iterable[Any]], chunksize: int | None = None) -> Any:
        return self.starmap_async(func, iterable).get()

    def map(self, func: Function, iterable: Iterable[Any], chunksize: int | None = None) -> Any:
        return self.map_async(func, iterable).get()

    def imap(self, func: Function, iterable: Iterable[Any], chunksize: int = 1) -> Iterator[Any]:
        return self._executor.map(func, iterable)

    imap_unordered = imap

    def close(self) -> None:
        self._executor.shutdown()

    terminate = join = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
