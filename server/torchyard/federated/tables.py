"""The tables of experiments and their finished rounds."""

from sqlalchemy import Column, Integer, Table, Text

from torchyard.db.tables import item_key, metadata

experiments = Table(
    "experiments",
    metadata,
    item_key("id"),
    Column("name", Text, nullable=False),
    Column("details", Text, nullable=False),  # JSON, with a version that covers its rounds too
)

rounds = Table(
    "rounds",
    metadata,
    item_key("item"),
    Column("number", Integer, primary_key=True),
    Column("summary", Text, nullable=False),  # JSON
)
