"""Windows with each person counted once, and the indexes that keep the backlog quick to count."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "discounted_windows",
        sa.Column("watch", sa.Text(), primary_key=True),
        sa.Column("start", sa.Double(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("review_items_arrived", "review_items", ["arrived_at"])
    op.create_index("review_items_reviewed", "review_items", ["reviewed_at"])
