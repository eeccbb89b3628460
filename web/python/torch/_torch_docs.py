"""The notes that PyTorch's Python code puts into its docstrings."""

import re

from torchyard_client.core.catalog import CATALOG

globals().update(CATALOG["notes"])


def parse_kwargs(text: str) -> dict[str, str]:
    """Split an indented list of argument descriptions, by each one's name."""
    entries = re.split(r"\n {4}(?=\S)", text)
    return {entry.split()[0].rstrip(":"): entry.strip() for entry in entries if entry.strip()}


def merge_dicts(*dicts: dict[str, str]) -> dict[str, str]:
    return {name: text for each in dicts for name, text in each.items()}
