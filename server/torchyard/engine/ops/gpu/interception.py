"""Puts functions of ours in front of PyTorch's operators, for as long as a switch is on.

They sit in the dispatcher, where autocast does: above autograd, and below every spelling of a call. So one
function sees `x[i]`, `index_put` and the calls inside a composite operator alike, with positional arguments in
the order of the operator's schema.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

Operator = Any


def overloads(name: str) -> Iterator[Operator]:
    """Those of an ATen operator that the dispatcher knows. A name with a dot stands for one."""
    name, _, only = name.partition(".")
    packet = getattr(torch.ops.aten, name, None)
    for overload in [only] if only else packet.overloads() if packet else ():
        operator = getattr(packet, overload)
        if torch._C._dispatch_has_kernel(operator.name()):
            yield operator


class Interception:
    def __init__(self, key: str) -> None:
        """`key` is the autocast key of a kind of device that no engine has."""
        self._name, self._key = key, getattr(torch._C.DispatchKey, key)
        self._others = torch.library.Library("_", "IMPL")  # type: ignore[no-untyped-call]
        self._others.fallback(torch.library.fallthrough_kernel, key)  # type: ignore[no-untyped-call]
        self._ours = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]

    def add(self, operator: Operator, function: Callable[..., Any]) -> None:
        """`function` gets the operator and its arguments. Its own calls are not intercepted."""
        self._ours.impl(operator, partial(self._call, function, operator), self._name)  # type: ignore[no-untyped-call]

    def switch(self, on: bool) -> None:
        torch._C._dispatch_tls_set_dispatch_key_included(self._key, on)
        torch._C._dispatch_tls_set_dispatch_key_excluded(self._key, not on)

    def _call(self, function: Callable[..., Any], operator: Operator, *args: Any, **kwargs: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(self._key)):
            return function(operator, *args, **kwargs)
