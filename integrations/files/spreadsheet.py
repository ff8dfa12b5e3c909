"""CSV for people to open in a spreadsheet, where users' text must not run as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import IO, Any

from shadowscore.integrations.payloads import as_json_text
from shadowscore.scorer.times import iso

# Text that already starts with apostrophes gets one more, so that undoing it is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def write_csv(file: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> int:
    """Gives the number of rows. Open the file with newline="", and as utf-8-sig for Excel."""
    writer = csv.writer(file)
    writer.writerow(map(to_cell, columns))
    count = 0
    for row in rows:
        writer.writerow([to_cell(row.get(column)) for column in columns])
        count += 1
    return count


def to_cell(value: Any) -> str:
    """None is empty, a time is ISO 8601, and lists and objects are JSON."""
    if value is None:
        return ""
    text = iso(value) if isinstance(value, datetime) else as_json_text(value)
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text


def from_cell(cell: Any) -> Any:
    """Undoes the guard that `to_cell` put before a formula."""
    guarded = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell)
    return cell[1:] if guarded else cell
