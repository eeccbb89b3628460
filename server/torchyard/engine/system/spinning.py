"""Keeps OpenMP's threads from spinning while a crowd, or a page that is drawing, shares the cores.

A thread that waits for the rest of its team spins first. Alone that is quickest, but in a crowd it burns the time that
its team needs. Fewer threads would change the last bits of every long sum, and GNU OpenMP reads its spin count only
as it loads. But it does all but stop spinning while it has more threads than the machine has processors. So in a crowd
an engine keeps a second team, which sleeps.
"""

import contextlib
import ctypes
import mmap
import sys
import threading
from collections.abc import Iterator

_STACK_BYTES = 256 * 2**10
_SPARE_BYTES = 4 * 2**20
_ATTRIBUTES_BYTES = 128
"""More than any `pthread_attr_t`."""


class SleepingTeam:
    """Make it after PyTorch is imported. With another OpenMP than GNU's it never forms, and engines take turns."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL(None) if sys.platform == "linux" else None
        if not hasattr(library, "GOMP_parallel") or hasattr(library, "kmp_set_blocktime"):
            self._library = None
        self._leader: threading.Thread | None = None
        self._dismissed = threading.Event()

    @property
    def is_formed(self) -> bool:
        return self._leader is not None

    def form(self, working_threads: int) -> None:
        if (library := self._library) is None or self._leader is not None:
            return
        size = max(library.omp_get_num_procs() - working_threads, 0) + 2
        formed = threading.Event()

        def lead() -> None:
            library.GOMP_parallel(library.getpid, None, size, 0)  # any harmless function will do
            formed.set()
            self._dismissed.wait()

        self._dismissed.clear()
        leader = threading.Thread(target=lead, daemon=True)
        with contextlib.suppress(OSError, RuntimeError), _small_stacks(library):
            # OpenMP ends the process if it cannot start a thread, as at the run's limit on memory.
            mmap.mmap(-1, size * _STACK_BYTES + _SPARE_BYTES, mmap.MAP_PRIVATE).close()
            leader.start()
            formed.wait()
            self._leader = leader

    def dismiss(self) -> None:
        """A team ends with the thread that leads it."""
        if self._leader is not None:
            self._dismissed.set()
            self._leader.join()
            self._leader = None


@contextlib.contextmanager
def _small_stacks(library: ctypes.CDLL) -> Iterator[None]:
    """Stacks count toward a run's memory, touched or not."""
    usual, small = (ctypes.create_string_buffer(_ATTRIBUTES_BYTES) for _ in range(2))
    library.pthread_getattr_default_np(usual)
    library.pthread_getattr_default_np(small)
    library.pthread_attr_setstacksize(small, ctypes.c_size_t(_STACK_BYTES))
    library.pthread_setattr_default_np(small)
    try:
        yield
    finally:
        library.pthread_setattr_default_np(usual)
