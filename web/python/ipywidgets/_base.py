"""What all widgets share: attributes that can be observed, and being displayed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

from torchyard_client.stage.screen import screen

_UNSET = object()


class Layout(SimpleNamespace):
    """Sizes and colours are kept, but the stage lays its controls out itself."""


class Change(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


Observer = Callable[[Change], object]


def is_same(one: Any, other: Any) -> bool:
    """An option may be a tensor or an array, whose `==` gives no truth."""
    is_plain = all(isinstance(each, int | float | str | tuple) for each in (one, other))
    try:
        return one is other or (is_plain and bool(one == other))
    except (RuntimeError, ValueError):
        return False


class Widget:
    def __init__(self, description: str = "", **attributes: Any) -> None:
        self._observers: list[tuple[Observer, tuple[str, ...] | None]] = []
        self.description, self.disabled, self.layout, self.style = description, False, Layout(), Layout()
        for name, value in attributes.items():
            setattr(
                self, name, Layout(**value) if name in ("layout", "style") and type(value) is dict else value
            )
        self._is_made = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or "_is_made" not in vars(self):
            super().__setattr__(name, value)
            return
        before = {each: getattr(self, each, _UNSET) for each in (name, "value", "index", "label")}
        self._set(name, value)
        self._refresh()
        for each, old in before.items():
            if not is_same(old, new := getattr(self, each, _UNSET)):
                change = Change(name=each, old=old, new=new, owner=self, type="change")
                for observer, names in list(self._observers):
                    if names is None or each in names:
                        observer(change)

    def __repr__(self) -> str:
        shown = [name for name in ("value", "description") if name in vars(self)]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def observe(
        self, handler: Observer, names: str | Iterable[str] | None = None, type: str = "change"
    ) -> None:
        entry = handler, (names,) if isinstance(names, str) else None if names is None else tuple(names)
        if entry not in self._observers:
            self._observers.append(entry)

    def unobserve(self, handler: Observer, names: Any = None, type: str = "change") -> None:
        self._observers = [each for each in self._observers if each[0] != handler]

    def unobserve_all(self) -> None:
        self._observers = []

    def hold_trait_notifications(self) -> AbstractContextManager[None]:
        return nullcontext()

    def add_class(self, name: str) -> "Widget":
        return self

    def close(self) -> None:
        self.unobserve_all()

    def _ipython_display_(self, **options: Any) -> None:
        parts = list(self._parts())
        for part in parts:
            part._add_controls()
        screen.settle()  # so that the controls lie above the outputs, and stay put when those change
        for part in parts:
            part._add_outputs()

    def _parts(self) -> Iterator["Widget"]:
        yield self

    def _set(self, name: str, value: Any) -> None:
        """Raises before it changes anything, if the value will not do."""
        super().__setattr__(name, value)

    def _add_controls(self) -> None: ...

    def _add_outputs(self) -> None: ...

    def _refresh(self) -> None:
        """Bring what is shown up to date."""


DOMWidget = Widget


class Box(Widget):
    def __init__(self, children: Iterable[Widget] = (), **attributes: Any) -> None:
        super().__init__(children=tuple(children), **attributes)

    children: tuple[Widget, ...]

    def set_title(self, index: int, title: str) -> None:
        """All the children are shown at once, so none needs one."""

    def close(self) -> None:
        for child in self.children:
            child.close()

    def _parts(self) -> Iterator[Widget]:
        for child in self.children:
            yield from child._parts()


class dlink:
    """Makes one widget's attribute follow another's."""

    def __init__(
        self,
        source: tuple[Widget, str],
        target: tuple[Any, str],
        transform: Callable[[Any], Any] | None = None,
    ) -> None:
        self._source = source
        self._follow: Observer = lambda change: setattr(*target, (transform or (lambda it: it))(change.new))
        self._follow(Change(new=getattr(*source)))
        source[0].observe(self._follow, source[1])

    def unlink(self) -> None:
        self._source[0].unobserve(self._follow)


class link:
    """Keeps two widgets' attributes equal."""

    def __init__(self, source: tuple[Widget, str], target: tuple[Widget, str]) -> None:
        self._ways = dlink(source, target), dlink(target, source)

    def unlink(self) -> None:
        for way in self._ways:
            way.unlink()
