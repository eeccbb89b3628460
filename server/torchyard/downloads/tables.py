"""The table of the hosts that the owner has allowed."""

from sqlalchemy import Column, Double, String, Table

from torchyard.db.tables import metadata

download_hosts = Table(
    "download_hosts",
    metadata,
    Column("host", String(255), primary_key=True),
    Column("allowed", Double, nullable=False),
)
