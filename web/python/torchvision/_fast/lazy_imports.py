"""Lets torchvision's modules be imported without NumPy and Pillow, which are loaded at their first real use.

In the browser each is a download, and a script that keeps its pictures on the engine needs neither.
"""

import builtins
import contextlib
import pkgutil
import sys
from collections.abc import Iterator
from typing import Any


class _Like(type):
    """A class for annotations and `isinstance`. Its instances are those of these classes, where they are loaded."""

    originals: tuple[tuple[str, str], ...]

    def __subclasscheck__(cls, kind: type) -> bool:
        loaded = (getattr(sys.modules.get(module), name, ()) for module, name in cls.originals)
        return kind is cls or issubclass(kind, tuple(loaded))

    def __instancecheck__(cls, value: Any) -> bool:
        return issubclass(type(value), cls)


class Image(metaclass=_Like):
    originals = (("PIL.Image", "Image"), ("torchvision.image", "Image"))


class ndarray(metaclass=_Like):
    originals = (("numpy", "ndarray"),)


class ImageDraw:
    """torchvision derives a class from Pillow's. That gets Pillow's as a base when an instance is made."""

    def __new__(cls, *args: Any) -> Any:
        return object.__new__(type(cls.__name__, (cls, pkgutil.resolve_name("PIL.ImageDraw:ImageDraw")), {}))


class _Lazy:
    """A module, or something in one. `known` has the attributes that torchvision reads while it is imported."""

    def __init__(self, path: str, **known: Any) -> None:
        vars(self).update(known, _path=path)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(pkgutil.resolve_name(self._path), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return pkgutil.resolve_name(self._path)(*args, **kwargs)


_PARTS_OF_PILLOW = {
    "Image": _Lazy("PIL.Image", Image=Image, NEAREST=0, BILINEAR=2, BICUBIC=3),
    "ImageDraw": _Lazy("PIL.ImageDraw", ImageDraw=ImageDraw),
    **{
        name: _Lazy(f"PIL.{name}")
        for name in ("ImageColor", "ImageEnhance", "ImageFont", "ImageOps", "__version__")
    },
}
_LAZY = {
    "numpy": _Lazy("numpy", ndarray=ndarray),
    "PIL": _Lazy("PIL", **_PARTS_OF_PILLOW),
    "PIL.Image": _PARTS_OF_PILLOW["Image"],
}


@contextlib.contextmanager
def lazily(namespace: dict[str, Any]) -> Iterator[None]:
    """While the module with this namespace runs, its own imports of the two give stand-ins."""
    otherwise = builtins.__import__

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if globals is namespace and not level and name in _LAZY:
            return _LAZY[name if fromlist else name.partition(".")[0]]
        if globals is namespace and (name, fromlist) == ("torchvision.ops.boxes", ("box_iou",)):
            return _Lazy(
                name, box_iou=_Lazy(f"{name}:box_iou")
            )  # or v2 would import all of `ops`, and `torch.fx`
        return otherwise(name, globals, locals, fromlist, level)

    builtins.__import__ = import_
    try:
        yield
    finally:
        builtins.__import__ = otherwise
