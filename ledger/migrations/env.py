"""Alembic's entry point. It runs in the caller's transaction: an upgrade is all or nothing."""

from alembic import context

from shadowscore.ledger.migrations.upgrade import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
