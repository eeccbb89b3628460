"""What a script and its server agree on about installing packages.

A script sends what it wants and what it has, until the answer's `state` is "ready" or "failed". Before that the
state is "working", with a line of `progress`, or "asking", as for a download. A ready answer has a `Plan`.
"""

from typing import TypedDict

MAX_REQUIREMENTS = 2000
MAX_REQUIREMENT_CHARS = 1000


class Wheel(TypedDict):
    name: str
    version: str
    file: str
    sha256: str
    size: int
    source: str
    """"index" is in the cache of downloads, and "runtime" among the runtime's files. Any other is under its `packages/`."""
    install_dir: str
    without_extensions: bool
    """It was built for another platform, and only its Python is to be unpacked."""


class Plan(TypedDict):
    wheels: list[Wheel]
    satisfied: list[str]
    """A sentence for each requirement that needs nothing."""
    warnings: list[str]
    errors: dict[str, str]
    """By requirement, why it cannot be met. The wheels meet all the others."""
