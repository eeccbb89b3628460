"""The tables of join links, people and their tokens, members, and hand-ins."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, String, Table, Text, UniqueConstraint

from torchyard.accounts.quotas import EXEMPT_KINDS
from torchyard.db.tables import item_key, metadata

links = Table(
    "links",
    metadata,
    item_key("id"),
    Column("salt", String(32), nullable=False),  # with the owner's token, it gives the secret again
    Column("secret_hash", String(64), nullable=False, unique=True),
    Column("title", Text, nullable=False),
    Column("capacity", Integer, nullable=False),
    Column("revoked", Boolean, nullable=False),
    Column("closed", Boolean, nullable=False),  # to hand-ins
    Column("instructions", Text),  # null: it is no lesson
)

people = Table(
    "people",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("name", Text, nullable=False),
    Column("name_key", Text, index=True),  # null: a guest, who has no claim to the name
    Column("password_hash", Text),  # null with a key: they joined before there were passwords
    Column("reset_hash", String(64), unique=True),
    Column("reset_expires", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", String(64), primary_key=True),
    Column("person", String(32), ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("created", Double, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("link", String(32), ForeignKey("links.id", ondelete="CASCADE"), primary_key=True),
    Column("person", String(32), ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("name", Text, nullable=False),
    Column("joined", Double, nullable=False),
    Column("removed", Boolean, nullable=False),
)

ADMITS = ~links.c.revoked & ~members.c.removed

hand_ins = Table(
    "hand_ins",
    metadata,
    item_key("id"),
    Column("link", String(32), ForeignKey("links.id", ondelete="CASCADE"), nullable=False),
    Column("person", String(32), nullable=False, index=True),
    Column("number", Integer, nullable=False),
    Column("summary", Text, nullable=False),  # JSON, with a version: what the owner's table shows
    UniqueConstraint("link", "person", "number"),
)

EXEMPT_KINDS.add("hand-in")  # so that a full store, or a student's own shares, never stop one
