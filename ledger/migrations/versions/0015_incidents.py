"""The incident that each alert is in."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("incident", sa.Text()))
    op.add_column("alerts", sa.Column("told_incident", sa.Text()))
    op.add_column("alerts", sa.Column("paged_at", sa.Double()))
    # Pagers know these alerts' pages by the alerts' own ids.
    op.execute("UPDATE alerts SET incident = id")
    op.execute("UPDATE alerts SET told_incident = id WHERE told IS NOT NULL")
    op.execute("UPDATE alerts SET paged_at = raised_at WHERE told = 'critical'")
    op.create_index("alerts_incident", "alerts", ["incident"])
