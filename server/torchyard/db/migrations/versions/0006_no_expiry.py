"""Nothing expires any longer, even if its time is up. A server whose owner has set a term then applies that."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("items", sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE items SET pinned = TRUE WHERE kind = 'share' AND expires IS NULL")
    op.execute("UPDATE items SET expires = NULL WHERE expires IS NOT NULL")
    op.create_table(
        "terms",
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("kind", name="pk_terms"),
    )
