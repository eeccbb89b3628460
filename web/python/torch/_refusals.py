"""How a name that Torchyard lacks says so."""

import sys
from collections.abc import Callable
from opcode import opmap
from typing import Any, NoReturn


def refused(name: str, advice: str) -> Callable[..., NoReturn]:
    """For a function that scripts import and seldom call: the import works, and the call raises."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{name} is not available in Torchyard: {advice}")

    refuse.__name__ = refuse.__qualname__ = name.rpartition(".")[2]
    return refuse


def refused_class(name: str, advice: str) -> type:
    """For a class that libraries import, subclass, annotate with or test against. Making an instance raises."""
    module, _, short = name.rpartition(".")
    return type(short, (), {"__module__": module, "__new__": refused(name, advice)})


def unavailable(name: str, advice: str = "") -> Exception:
    """What a module's `__getattr__` raises. It must be the direct caller.

    `from module import name` would replace an AttributeError's text, so that statement gets an ImportError.
    """
    asker = sys._getframe(2)
    importing = asker.f_code.co_code[asker.f_lasti] == opmap["IMPORT_FROM"] and name not in sys.modules
    text = f"{name} is not available in Torchyard" + (advice and f". {advice}")
    return ImportError(text) if importing else AttributeError(text)


def missing_from(module: str, advice: str = "") -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def missing(name: str) -> NoReturn:
        raise unavailable(f"{module}.{name}", advice)

    return missing
