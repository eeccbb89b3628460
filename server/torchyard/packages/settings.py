"""The package index, and the limits on resolving against it."""

import re
from typing import Annotated

from pydantic import Field

from torchyard.variables import Count, Seconds, Variables, from_text

PYPI = "https://pypi.org/simple/"


def _parse_index(text: str) -> str:
    if not re.fullmatch(r"https?://([^/?#@\s]+@)?([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[^?#\s]*)?", text):
        raise ValueError(f"must be the address of a simple index, such as {PYPI}")
    return text.rstrip("/") + "/"


class PackageSettings(Variables):
    package_index: Annotated[str, from_text(_parse_index)] = Field(default=PYPI, repr=False)
    install_seconds: Seconds = 600
    installs_a_minute: Count = 300
