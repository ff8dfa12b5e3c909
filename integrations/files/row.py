"""What every file format yields, and the limits that hold for all of them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

LARGEST_ROW = 100_000_000
TOO_LARGE = "the row is larger than 100 MB, the limit. Write one trace or span per line"
NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"

_UNDECODED = re.compile("[\udc80-\udcff]")
_FILLER = re.compile(r"[\s_-]+")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """Where the row starts. In a Parquet file, its number."""
    data: dict[str, Any]
    """The cells of a CSV file are text, and an empty one is ""."""

    def get(self, name: str) -> Any:
        """The cell in a column, however its name is spelt: `user_id`, `userId`, `User ID`."""
        if name in self.data:
            return self.data[name]
        wanted = column_key(name)
        return next((cell for key, cell in self.data.items() if column_key(key) == wanted), None)


@dataclass(frozen=True, slots=True)
class BadRow:
    line: int
    cause: str


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Equal for all spellings of a column's name."""
    return _FILLER.sub("", name).lower()


def has_undecoded_bytes(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None
