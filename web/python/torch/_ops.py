"""`torch.ops`: operators by their registered names.

Those that `torch.library` has defined can be called. PyTorch's own can be looked up and compared, as libraries do
when they are imported. Only the one that `torch.nn.grad` needs can be called, since the others are not on the allow-list.
"""

import functools
import json
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torch._refusals import refused

from torchyard_client.core.dispatch import run
from torchyard_client.interpreter.importer import torch_sources


class OperatorBase:
    def __init__(self, namespace: str, name: str, function: Callable[..., Any]) -> None:
        self.namespace, self.__name__, self._function = namespace, name, function
        self.__module__ = f"torch._ops.{namespace}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __deepcopy__(self, memo: Any) -> "OperatorBase":
        return self


class HigherOrderOperator(OperatorBase):
    """These belong to PyTorch's compiler, so there are none here."""


class OpOverload(OperatorBase):
    pass


class OpOverloadPacket(OperatorBase):
    def __init__(self, namespace: str, name: str, function: Callable[..., Any], overloads: list[str]) -> None:
        super().__init__(namespace, name, function)
        self._overloads = overloads
        vars(self).update({each: OpOverload(namespace, f"{name}.{each}", function) for each in overloads})

    def overloads(self) -> list[str]:
        return list(self._overloads)


@functools.cache
def _built_in() -> dict[str, list[str]]:
    with open(os.path.join(torch_sources(), "operators.json"), encoding="utf-8") as file:
        overloads: dict[str, list[str]] = json.load(file)
    return overloads


class _OpNamespace:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> OpOverloadPacket:
        if name.startswith("__") or f"{self._name}::{name}" not in _built_in():
            raise AttributeError(f"'_OpNamespace' '{self._name}' object has no attribute '{name}'")
        function: Callable[..., Any] = refused(f"torch.ops.{self._name}.{name}", "call the public function")
        if (self._name, name) == ("aten", "convolution_backward"):
            function = functools.partial(run, name)
        packet = OpOverloadPacket(self._name, name, function, _built_in()[f"{self._name}::{name}"])
        setattr(self, name, packet)
        return packet


class _Ops(ModuleType):
    load_library = staticmethod(refused("torch.ops.load_library", "no compiled code runs on the server"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _OpNamespace(name))


ops = sys.modules["torch.ops"] = _Ops("torch.ops")


def define(qualified_name: str, function: Callable[..., Any]) -> None:
    namespace, name = qualified_name.split("::")
    setattr(getattr(ops, namespace), name, OpOverloadPacket(namespace, name, function, ["default"]))
