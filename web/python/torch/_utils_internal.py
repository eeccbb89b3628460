"""Hooks for Meta's own infrastructure, which do nothing in PyTorch's published builds either."""

from typing import Any


def signpost_event(category: str, name: str, parameters: dict[str, Any]) -> None:
    pass
