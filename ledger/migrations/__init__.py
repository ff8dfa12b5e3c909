"""Alembic migrations. The revision is the version of the ledger format."""
