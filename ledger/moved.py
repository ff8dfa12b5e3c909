"""The mark beside a SQLite ledger that was moved. It outlasts the file, and leaves it unchanged."""

from pathlib import Path

from sqlalchemy import URL, make_url


def mark_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.moved")


def without_secrets(text: str) -> str:
    """The query goes too, as a password may be among its options."""
    url = make_url(text)
    return str(URL.create(url.drivername, url.username, None, url.host, url.port, url.database))


def mark(file: Path, url: str) -> None:
    mark_of(file).write_text(f"{without_secrets(url)}\n", encoding="utf-8")


def warning(file: Path) -> str | None:
    try:
        target = mark_of(file).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return None
    return (
        f"Warning: this command uses the old ledger {file}, which was moved to PostgreSQL. "
        f"To use the new one, put SHADOWSCORE_DATABASE_URL={target} in .env or the environment, "
        f"with its password and options. To go back to SQLite, delete {mark_of(file)}."
    )
