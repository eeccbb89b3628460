"""How a feature tells people of the items that it stores, and how those are deleted."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select


class Label(NamedTuple):
    name: str
    note: str = ""
    is_deletable: bool = True
    key: str | None = None
    """What the feature's own routes call it, if not by the item's id."""


Labels = Callable[[Connection, Sequence[str]], Mapping[str, Label]]
"""Gives the labels of the items that have these ids."""


@dataclass(frozen=True)
class StoredKind:
    title: str
    labels: Labels
    remove: Callable[[str], Awaitable[None]] | None = None
    is_private: bool = False
    """The server's owner sees the sizes of other people's, but not their labels."""


def named_by(key: ColumnElement[str], name: ColumnElement[str], note: str = "") -> Labels:
    def labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
        rows = connection.execute(select(key, name).where(key.in_(ids)))
        return {item: Label(text, note) for item, text in rows}

    return labels
