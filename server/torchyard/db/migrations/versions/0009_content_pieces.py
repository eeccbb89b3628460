"""A project's file can be kept as pieces that its versions share."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("project_contents", sa.Column("pieces", sa.Text))
