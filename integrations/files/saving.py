"""Writing a file so that a fault half-way leaves the old one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from shadowscore.scorer.errors import InputError


@contextmanager
def saved(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    # A device, such as /dev/stdout, must be written to and not replaced.
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding=encoding, errors="replace", newline="") as file:
            yield file
        if not is_device:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_device and draft.is_file():
            draft.unlink()
