"""Attributes that stand for settings on the engine."""

import sys
from types import ModuleType
from typing import Any

from torchyard_client.core.machine import configure
from torchyard_client.core.modes import modes


def setting(name: str, default: bool | str) -> Any:
    return property(
        lambda _: modes.settings.get(name, default), lambda _, value: configure(name, type(default)(value))
    )


def add_settings(module: str, **defaults: bool | str) -> None:
    prefix = module.rpartition(".")[2]
    members = {name: setting(f"{prefix}.{name}", default) for name, default in defaults.items()}
    sys.modules[module].__class__ = type("module", (ModuleType,), members)
