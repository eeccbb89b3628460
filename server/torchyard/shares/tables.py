"""The table of shares."""

from sqlalchemy import Column, String, Table, Text

from torchyard.db.tables import item_key, metadata

shares = Table(
    "shares",
    metadata,
    item_key("id"),
    Column("secret_hash", String(64), nullable=False),
    Column("title", Text, nullable=False),
    Column("details", Text, nullable=False),  # JSON, with a version: all but the title and the blobs
)
