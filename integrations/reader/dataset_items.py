"""A golden row as a dataset's item, and any item, whoever made it, as a row in the plain form."""

from typing import Any

from shadowscore.integrations.datasets import DatasetItem
from shadowscore.integrations.files.row import column_key
from shadowscore.integrations.payloads import as_json_text, decoded
from shadowscore.integrations.reader import plain
from shadowscore.integrations.reader.cases import read_case
from shadowscore.integrations.spans import Span, Trace
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.golden import FORMAT
from shadowscore.scorer.hashing import digest

MARK = "shadowscore"
"""In the metadata of an item that we pushed: its row's key and hash, and the rest of the row."""

_INPUT = ("question", "history", "system_prompt", "evidence", "allowed")
_EVIDENCE = ("evidence", "context", "contexts", "retrievedcontexts", "documents", "passages")
_REFERENCE = ("reference", "answer", "groundtruth", "expectedoutput", "expectedanswer")


def item_id(dataset_id: str, key: str) -> str:
    """Ids are unique in a whole project, so one row needs another in each dataset."""
    return digest("dataset item", dataset_id, key)


def item_of(case: Case, key: str, dataset_id: str, source_trace_id: str | None) -> DatasetItem:
    row = {name: value for name, value in plain.plain_form(case).items() if value is not None}
    del row["hints"]
    # The set's version is on every row, and would make each refresh rewrite every item.
    metadata = {name: value for name, value in row.pop("metadata").items() if name != "golden"}
    row = {name: value for name, value in row.items() if value not in ([], {}) or name == "allowed"}
    mark = {"format": FORMAT, "key": key, "hash": digest(row, metadata, source_trace_id)}
    given = {name: row.pop(name) for name in _INPUT if name in row}
    reference = row.pop("reference", None)
    metadata[MARK] = mark | {"row": row}
    return DatasetItem(item_id(dataset_id, key), given, reference, metadata, source_trace_id)


def mark_of(item: DatasetItem) -> dict[str, Any]:
    mark = item.metadata.get(MARK) if isinstance(item.metadata, dict) else None
    if not isinstance(mark, dict):
        return {}
    if isinstance(mark.get("format"), int) and mark["format"] > FORMAT:
        raise InputError(f"The dataset has items of format {mark['format']}. Upgrade shadowscore.")
    return mark


def is_pushed(item: DatasetItem, dataset_id: str) -> bool:
    """A person's copy of a pushed item has its mark too, but is theirs."""
    return item.id == item_id(dataset_id, str(mark_of(item).get("key")))


def row_of(item: DatasetItem, dataset_id: str) -> dict[str, Any]:
    """Raises ValueError."""
    if item.input in (None, "", [], {}):
        raise ValueError("it has no input")
    given = item.metadata if isinstance(item.metadata, dict) else {"note": item.metadata}
    metadata = {name: value for name, value in given.items() if name != MARK and value is not None}
    metadata |= {"source_trace_id": item.source_trace_id} if item.source_trace_id else {}
    rest = mark_of(item).get("row")
    if isinstance(rest, dict) and isinstance(item.input, dict) and "question" in item.input:
        row = {"id": item.id} | rest | item.input
    else:
        row, metadata = _asked(item.input), metadata | {"input": item.input}
    row |= {"reference": output_text(item.expected_output), "metadata": metadata}
    return row if "id" in row and is_pushed(item, dataset_id) else row | {"id": item.id}


def output_text(output: Any) -> str | None:
    """The words of an expected or corrected output, which may be a whole chat message."""
    if not isinstance(output, dict | list):
        return None if output is None else as_json_text(output)
    if isinstance(output, list) and all(isinstance(one, str) for one in output):
        return "\n".join(output) or None
    if isinstance(output, dict) and isinstance(named := _named(output, _REFERENCE), str):
        return named
    return (_read(output=output).answer or as_json_text(output)) if output else None


def corrected_text(correction: str) -> str | None:
    """The editor starts from the recorded output, so a correction can be JSON."""
    value = decoded(correction)
    return output_text(value if isinstance(value, dict | list | str) else correction)


def _asked(given: Any) -> dict[str, Any]:
    """An item that was made from a trace has that trace's input, so the trace reader reads it."""
    read = plain.plain_form(_read(input=given))
    row = {name: read[name] for name in _INPUT if read[name]}
    if isinstance(given, dict):
        named = given["kwargs"] if isinstance(given.get("kwargs"), dict) else given
        row |= {name: named[name] for name in _INPUT if named.get(name) is not None}
        row |= {"evidence": evidence} if (evidence := _named(named, _EVIDENCE)) else {}
    return {"question": as_json_text(given)} | row


def _named(record: dict[str, Any], names: tuple[str, ...]) -> Any:
    cells = {column_key(key): value for key, value in record.items()}
    return next((cells[name] for name in names if cells.get(name)), None)


def _read(**io: Any) -> Case:
    return read_case(Trace("item", [Span(trace_id="item", id="item", is_root=True, **io)]))
