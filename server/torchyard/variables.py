"""Settings that come from `TORCHYARD_*` variables. Each part declares its own, in its `settings.py`."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from torchyard.settings import SettingsError, parse_count, parse_mebibytes, parse_number

DAY = 24 * 3600
_CENTURY = 36_500 * DAY


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """A value that is given in code is already in the field's own unit."""
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _mebibytes(most: int) -> BeforeValidator:
    def parse(text: str) -> int:
        if parse_number(text) > most:
            raise ValueError(f"must be at most {most}")
        return parse_mebibytes(text)

    return from_text(parse)


Number = Annotated[float, from_text(parse_number)]
Count = Annotated[int, from_text(parse_count)]
Size = Annotated[int, _mebibytes(2**30)]
BodySize = Annotated[int, _mebibytes(1024)]
"""Of something that is held in memory whole."""
Seconds = Annotated[float, from_text(lambda text: min(parse_number(text), _CENTURY))]
Days = Annotated[float, from_text(lambda text: min(parse_number(text) * DAY, _CENTURY))]
"""Held as seconds."""


class Variables(BaseSettings):
    """A field's variable is its name in capitals, with MIB for bytes, unless it has an alias."""

    model_config = SettingsConfigDict(
        env_prefix="TORCHYARD_",
        env_prefix_target="all",
        alias_generator=lambda name: name.replace("bytes", "mib").upper(),
        validate_by_name=True,
        case_sensitive=True,
        env_ignore_empty=True,
        enable_decoding=False,
        frozen=True,
    )

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            raise SettingsError(f"{self.model_config['env_prefix']}{first['loc'][0]} {reason}.") from None


class NetworkSettings(Variables):
    allowed_hosts: Annotated[
        frozenset[str], from_text(lambda text: text.lower().replace(",", " ").split())
    ] = frozenset()
    ray_gpus: Number = math.inf
