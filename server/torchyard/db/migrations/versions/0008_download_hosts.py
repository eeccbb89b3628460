"""The hosts that the owner has allowed downloads from."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "download_hosts",
        sa.Column("host", sa.String(255), nullable=False),
        sa.Column("allowed", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("host", name="pk_download_hosts"),
    )
