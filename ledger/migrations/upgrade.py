"""Bring a database to the schema of this release."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from shadowscore.ledger.sql import serialise
from shadowscore.scorer.errors import InputError

FOLDER = Path(__file__).parent
# Not Alembic's default name, which the user's own application may use in the same database.
VERSION_TABLE = "shadowscore_version"


def is_current(db: Connection) -> bool:
    """Answers without importing Alembic, which would double the time that `status` takes."""
    if not inspect(db).has_table(VERSION_TABLE):
        return False
    stored = db.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    known = sorted(path.name[:4] for path in FOLDER.glob("versions/[0-9]*.py"))
    if stored is not None and stored not in known:
        raise InputError(
            f"The ledger has format {stored}, and this release knows formats up to {known[-1]}. "
            "Upgrade shadowscore."
        )
    return stored == known[-1]


def upgrade(db: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    serialise(db, "migrate")
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
