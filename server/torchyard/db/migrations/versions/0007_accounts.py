"""People get a name, a password and a token for each sign-in. The token that each has becomes their first."""

import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def _belongs(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )


def _key(name: str) -> str:
    plain = name.translate({0x2019: "'", 0x200C: None, 0x200D: None})
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain).casefold()).split())


def upgrade() -> None:
    # SQLite drops a unique column only with its table, and that would take the members along.
    connection = op.get_bind()
    old_people = connection.execute(sa.text("SELECT id, token_hash FROM people")).all()
    old_members = connection.execute(sa.text("SELECT * FROM members ORDER BY joined")).all()
    op.drop_table("members")
    op.drop_table("people")

    people = op.create_table(
        "people",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text),
        sa.Column("password_hash", sa.Text),
        sa.Column("reset_hash", sa.String(64)),
        sa.Column("reset_expires", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_people"),
        sa.UniqueConstraint("reset_hash", name="uq_people_reset_hash"),
    )
    op.create_index("ix_people_name_key", "people", ["name_key"])
    tokens = op.create_table(
        "tokens",
        sa.Column("hash", sa.String(64), nullable=False),
        sa.Column("person", sa.String(32), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("hash", name="pk_tokens"),
        _belongs("tokens", "person", "people"),
    )
    op.create_index("ix_tokens_person", "tokens", ["person"])
    members = op.create_table(
        "members",
        sa.Column("link", sa.String(32), nullable=False),
        sa.Column("person", sa.String(32), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("joined", sa.Double, nullable=False),
        sa.Column("removed", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("link", "person", name="pk_members"),
        _belongs("members", "link", "links"),
        _belongs("members", "person", "people"),
    )
    op.create_index("ix_members_person", "members", ["person"])
    op.create_index("ix_hand_ins_person", "hand_ins", ["person"])

    # Each is called what they were last called, as the server has answered so far.
    last = {each.person: each for each in old_members}
    held = [(last[each.id], each.token_hash) for each in old_people if each.id in last]
    op.bulk_insert(people, [{"id": it.person, "name": it.name, "name_key": _key(it.name)} for it, _ in held])
    op.bulk_insert(
        tokens, [{"hash": hashed, "person": it.person, "created": it.joined} for it, hashed in held]
    )
    op.bulk_insert(members, [each._asdict() for each in old_members])
