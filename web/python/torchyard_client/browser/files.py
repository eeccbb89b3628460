"""Python's side of the project's files (web/src/worker/files): their errors, their archives and their mappings."""

import contextlib
import errno
import functools
import gc
import mmap
import os
import shutil
import tarfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from torchyard_client.browser.archives import Archives
from torchyard_client.browser.disk import PageDisk
from torchyard_client.downloads import saving

_SEE_REFUSAL = 200
"""As in web/src/worker/files/refusal.ts."""

# A system call can fail only with a number. CPython finds the exception for a number in this table, and
# offers no other way to it. It is looked for at import, before a snapshot freezes the collector.
(_ERROR_CLASSES,) = (
    table
    for table in gc.get_referrers(BlockingIOError)
    if type(table) is dict and table.get(errno.EAGAIN) is BlockingIOError
)


class _Mapping(mmap.mmap):
    """Emscripten writes a mapping back through the descriptor that it was made from, which may be closed."""

    live: ClassVar["weakref.WeakSet[_Mapping]"] = weakref.WeakSet()
    _descriptor: int | None = None

    def __new__(cls, fileno: int, *args: Any, **kwargs: Any) -> Self:
        if fileno == -1:
            return super().__new__(cls, fileno, *args, **kwargs)
        descriptor = os.dup(fileno)
        try:
            mapping = super().__new__(cls, descriptor, *args, **kwargs)
        except BaseException:
            os.close(descriptor)
            raise
        mapping._descriptor = descriptor
        cls.live.add(mapping)
        return mapping

    def close(self) -> None:
        super().close()
        self.live.discard(self)
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        with contextlib.suppress(BufferError):  # in a cycle, with an array that is going too
            self.close()


class ProjectFiles:
    def __init__(self, js_files: Any) -> None:
        self._files = js_files
        refusal = self._refusal

        class Refused(OSError):
            def __init__(self, *_: object) -> None:
                raise refusal()

        _ERROR_CLASSES[_SEE_REFUSAL] = Refused
        vars(mmap)["mmap"] = _Mapping
        for archive in (zipfile.ZipFile, tarfile.TarFile):
            for name in ("extract", "extractall"):
                setattr(archive, name, self._unpacking()(getattr(archive, name)))
        saving.disk = disk = PageDisk(js_files.standIns)
        Archives(js_files.standIns, disk)
        vars(shutil)["copyfile"] = self._passing_on_expendability(shutil.copyfile)

    def flush(self) -> None:
        self._files.flush()

    def has_open_files(self) -> bool:
        return bool(self._files.hasOpenFiles())

    def finish(self) -> None:
        """Keep all that has been written, or raise."""
        for mapping in list(_Mapping.live):
            mapping.flush()
        if not self._files.finish():
            raise self._refusal()

    def _refusal(self) -> OSError:
        code, message = self._files.takeRefusal()
        return OSError(getattr(errno, code), message)

    @contextlib.contextmanager
    def _unpacking(self) -> Iterator[None]:
        """The files that are made meanwhile stay with the run, if the project cannot hold them all."""
        self._files.unpacking += 1
        try:
            yield
        finally:
            self._files.unpacking -= 1

    def _passing_on_expendability(self, copy: Callable[..., Any]) -> Callable[..., Any]:
        """Scripts sort an unpacked data set into folders by copying it. A copy of a stand-in is one too."""

        @functools.wraps(copy)
        def copyfile(src: Any, dst: Any, **options: Any) -> Any:
            is_path = isinstance(src, str | os.PathLike)
            may_stand_in = (
                is_path and isinstance(dst, str | os.PathLike) and options.get("follow_symlinks", True)
            )
            if may_stand_in and self._files.standIns.copy(os.fsdecode(src), os.fsdecode(dst)):
                return dst
            is_expendable = is_path and self._files.isExpendable(os.fsdecode(src))
            with self._unpacking() if is_expendable else contextlib.nullcontext():
                return copy(src, dst, **options)

        return copyfile
