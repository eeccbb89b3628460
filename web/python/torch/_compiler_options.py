"""The options of compilers that never run here. Scripts set them, and they change no result."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


class Options(ModuleType):
    """A `config` module. Any option can be set; one that is not set is false, and may hold further options."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _Unset(f"{self.__name__}.{name}"))

    @contextlib.contextmanager
    def patch(self, changes: Any = None, value: Any = None, **more: Any) -> Iterator[None]:
        given = ({changes: value} if isinstance(changes, str) else dict(changes or {})) | more
        before = {name: getattr(self, name) for name in given}
        vars(self).update(given)
        try:
            yield
        finally:
            vars(self).update(before)


class _Unset(Options):
    def __bool__(self) -> bool:
        return False


def accept_options(module: str) -> None:
    sys.modules[module].__class__ = Options
