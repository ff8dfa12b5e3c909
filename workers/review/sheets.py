"""Review by spreadsheet. The sheet is blind: it shows no verdict, reason or other label."""

import json
from pathlib import Path
from typing import Any

from shadowscore.integrations.files.row import Row
from shadowscore.integrations.files.saving import saved
from shadowscore.integrations.files.spreadsheet import from_cell, write_csv
from shadowscore.integrations.files.values import as_text
from shadowscore.ledger.queue import traces
from shadowscore.ledger.retention import REMOVED
from shadowscore.ledger.review import labels, review
from shadowscore.scorer.case import Case
from shadowscore.scorer.hashing import uniform
from shadowscore.workers.offline.inputs import InputFile
from shadowscore.workers.wiring import Wiring

_CASE_COLUMNS = ("history", "question", "answer", "evidence", "tool_calls")
# Spreadsheets turn an id such as 12e34 or 007 into a number.
_ID_GUARD = "id:"


def write_sheet(wiring: Wiring, path: Path, limit: int, reviewer: str | None) -> int:
    each = wiring.settings.review.reviewers_per_item
    with wiring.ledger as ledger, ledger.reading() as db:
        items = review.open_items(db, reviewers_per_item=each, reviewer=reviewer, limit=limit)
        cases = traces.stored_cases(db, [item.trace.key for item in items])
        names = list(labels.scales(db))
    # Audit items are served first, and their place would give them away.
    shuffled = sorted((item.trace for item in items), key=lambda t: uniform("sheet", t.trace_id))
    rows = (
        {"trace_id": _ID_GUARD + trace.trace_id, "reviewer": reviewer, "link": trace.link}
        | _case_cells(cases.get(trace.key))
        for trace in shuffled
    )
    with saved(path, "utf-8-sig") as file:
        columns = ("trace_id", *_CASE_COLUMNS, "reviewer", *names, "comment", "link")
        return write_csv(file, columns, rows)


def _case_cells(case: Case | None) -> dict[str, Any]:
    if case is None:
        return {"answer": REMOVED}
    calls = (
        f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in case.tool_calls
    )
    return {
        "history": "\n\n".join(f"{turn.role}: {turn.content}" for turn in case.history),
        "question": case.question,
        "answer": case.answer,
        "evidence": "\n\n".join(f"[{one.id}] {one.text}" for one in case.evidence),
        "tool_calls": "\n".join(calls),
    }


def read_sheet(wiring: Wiring, given: InputFile, reviewer: str | None) -> int:
    """Gives the number of labels that were new or changed."""
    with wiring.ledger as ledger:
        with ledger.reading() as db:
            names = list(labels.scales(db))

        def store(row: Row) -> int:
            def cell(column: str) -> str:
                return as_text(from_cell(row.get(column))) or ""

            if all(row.get(name) is None for name in (*names, "label")):
                raise ValueError(f"it has none of the label columns: {', '.join(names)}")
            answers = {name: cell(name) for name in names}
            answers["overall"] = answers["overall"] or cell("label")
            if not any(answers.values()):
                return 0
            if not (person := cell("reviewer") or reviewer):
                raise ValueError("it names no reviewer. Fill in the column, or give --by")
            trace_id = (cell("trace_id") or cell("id")).removeprefix(_ID_GUARD)
            with ledger.writing() as db:
                key, comment = traces.known(db, trace_id).key, cell("comment") or None
                given = (key, person, answers)
                return len(labels.add(db, *given, origin="file", blind=True, comment=comment))

        return sum(given.rows(("trace_id", "reviewer", "overall"), store))
