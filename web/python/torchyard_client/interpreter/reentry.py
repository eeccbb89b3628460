"""Keeps the client's busiest code out of the browser's slow copy of the interpreter.

A browser first compiles WebAssembly quickly, and later compiles again what is used much. A call that is in progress
stays with the first code, and all the Python that a script's top level calls directly runs within one call of the
interpreter's loop. So a script that began early would run at half speed to its end. A call that goes through C enters
the loop anew, and so gets the best code that there is by then.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def reentering(function: Function) -> Function:
    """The result is no function in the browser, so it cannot be a method."""
    return cast(Function, functools.partial(function)) if sys.platform == "emscripten" else function
