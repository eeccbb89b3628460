"""Lessons and hand-ins, as the list of what takes the room shows them. They are deleted under Class."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from torchyard.classroom.tables import hand_ins, links
from torchyard.http.stored import Label, StoredKind, named_by


def _hand_in_labels(connection: Connection, ids: Sequence[str]) -> dict[str, Label]:
    query = select(hand_ins.c.id, hand_ins.c.number, links.c.title).join(links, links.c.id == hand_ins.c.link)
    return {
        row.id: Label(
            f"{row.title}, number {row.number}", "It stays with its lesson, and counts toward no quota"
        )
        for row in connection.execute(query.where(hand_ins.c.id.in_(ids)))
    }


STORED_KINDS = {
    "link": StoredKind(
        "Lessons and join links", named_by(links.c.id, links.c.title, "Delete it under Class")
    ),
    "hand-in": StoredKind("Hand-ins", _hand_in_labels),
}
