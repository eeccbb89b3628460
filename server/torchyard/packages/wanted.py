"""What a script asks to have installed, and what it has."""

from typing import Annotated

from pydantic import Field

from torchyard.http.bodies import Strict
from torchyard.wire.packages import MAX_REQUIREMENTS

_Lines = Annotated[list[str], Field(max_length=MAX_REQUIREMENTS)]


class Installed(Strict):
    version: Annotated[str, Field(max_length=200)]
    requires: _Lines = Field(default=[])
    fixed: bool = False
    """It is Torchyard's own, and nothing may take its place."""


class Wanted(Strict):
    requirements: _Lines
    constraints: _Lines = Field(default=[])
    installed: dict[str, Installed] = Field(default={}, max_length=5000)
    """By canonical name."""
    upgrade: bool = False
    pre: bool = False
    no_deps: bool = False
    no_index: bool = False
    keep_installed: bool = False
    """An installed version counts, whichever one is asked for."""
