"""Totals of the items, which triggers keep, and an index for listing a person's newest."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _counting(row: str, size: str, count: int) -> str:
    """Adds to the total of the row's person, and to everyone's."""
    return f"""
        INSERT INTO totals (person, kind, size, count)
        VALUES ({row}.person, {row}.kind, {size}, {count}), ('', {row}.kind, {size}, {count})
        ON CONFLICT (person, kind)
        DO UPDATE SET size = totals.size + excluded.size, count = totals.count + excluded.count;
    """


_ADD, _SUBTRACT = _counting("NEW", "NEW.size", 1), _counting("OLD", "-OLD.size", -1)
_TRIGGERS = {
    "item_added": ("INSERT", "TRUE", _ADD),
    "item_removed": ("DELETE", "TRUE", _SUBTRACT),
    "item_resized": (
        "UPDATE OF size",
        "OLD.size <> NEW.size AND OLD.person = NEW.person AND OLD.kind = NEW.kind",
        _counting("NEW", "NEW.size - OLD.size", 0),
    ),
    "item_moved": (
        "UPDATE OF person, kind",
        "OLD.person <> NEW.person OR OLD.kind <> NEW.kind",
        _SUBTRACT + _ADD,
    ),
}


def upgrade() -> None:
    op.drop_index("ix_items_person", "items")
    op.create_index("ix_items_person_created", "items", ["person", "created"])
    op.create_table(
        "totals",
        sa.Column("person", sa.String(64), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("person", "kind", name="pk_totals"),
    )
    op.execute("INSERT INTO totals SELECT person, kind, sum(size), count(*) FROM items GROUP BY person, kind")
    op.execute("INSERT INTO totals SELECT '', kind, sum(size), count(*) FROM items GROUP BY kind")
    for name, (event, condition, body) in _TRIGGERS.items():
        action = f"BEGIN {body} END"
        if op.get_bind().dialect.name == "postgresql":
            program = f"BEGIN {body} RETURN NULL; END"
            op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {program} $$")
            action = f"EXECUTE FUNCTION {name}()"
        op.execute(f"CREATE TRIGGER {name} AFTER {event} ON items FOR EACH ROW WHEN ({condition}) {action}")
