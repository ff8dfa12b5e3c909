"""Building and describing golden sets."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from shadowscore.integrations.files.golden import is_quarantined, mark_of, uses_file
from shadowscore.integrations.files.row import BadRow, Row
from shadowscore.integrations.files.rows import read_rows
from shadowscore.integrations.files.saving import saved
from shadowscore.integrations.files.traces import read_traces
from shadowscore.integrations.files.values import as_json, as_text
from shadowscore.integrations.reader.cases import read_case
from shadowscore.integrations.reader.plain import plain_form
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate import golden
from shadowscore.scorer.gate.golden import Candidate, GoldenMark
from shadowscore.scorer.review.answers import passes
from shadowscore.scorer.times import utc_now
from shadowscore.scorer.wording import counted
from shadowscore.workers import console
from shadowscore.workers.offline.inputs import InputFile
from shadowscore.workers.wiring import Wiring

_STRATUM = ("subtype", "difficulty", "source")


def build(
    wiring: Wiring,
    files: Sequence[InputFile],
    path: Path,
    size: int,
    source: str,
    *,
    with_ledger: bool,
) -> None:
    if source not in golden.SOURCES:
        raise InputError(f"--source must be one of {', '.join(golden.SOURCES)}.")
    earlier, last = read_set(path) if path.exists() else ([], None)
    candidates = list(_reviewed(wiring, earlier)) if with_ledger else []
    unasked = 0
    for file in files:
        cases = list(file.cases(wiring.settings.fields, needs_answer=False))
        candidates += [_candidate(_with_reference(case), source) for case in cases if case.question]
        unasked += sum(not case.question for case in cases)
    standing = _still_founded(wiring, earlier, candidates) if with_ledger else earlier
    if not candidates and len(standing) in (0, len(earlier)):
        raise InputError(
            "There is nothing to build from: no reviewed trace, and no question in a FILE."
        )
    now, used = utc_now().replace(microsecond=0), Counter[str]()
    chosen = golden.choose(candidates, standing, size)
    with saved(path) as out:
        for one in chosen:
            mark = GoldenMark(
                version=last.version + 1 if last else 1, built_at=now, quarantined=one.quarantined
            )
            row = {key: value for key, value in plain_form(one.case).items() if value is not None}
            # Files may number their rows alike.
            used[one.case.id] += 1
            row["id"] += "" if used[one.case.id] == 1 else f"-{one.key[:8]}"
            own = {k: v for k, v in one.case.metadata.items() if k not in (*_STRATUM, "golden")}
            row |= {"metadata": own, **dict(zip(_STRATUM, one.stratum, strict=True))}
            row |= {"human": own.pop("human")} if "human" in own else {}
            out.write(console.json_line(row | {"golden": mark.model_dump(mode="json")}) + "\n")
        if last:
            shutil.copyfile(path, path.with_name(f"{path.stem}.v{last.version}{path.suffix}"))
    _note_left_out(candidates, chosen, unasked, size)


def _note_left_out(
    candidates: Sequence[Candidate], chosen: Sequence[Candidate], unasked: int, size: int
) -> None:
    keys = {one.key for one in candidates}
    causes = {
        "without a question": unasked,
        "with the same question, history and passages as another": len(candidates) - len(keys),
        f"for lack of room in --size {size}": len(keys - {one.key for one in chosen}),
    }
    if total := sum(causes.values()):
        listed = "; ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        console.note(
            f"Left out {total:,} of {counted(len(candidates) + unasked, 'row')}: {listed}."
        )


def _with_reference(case: Case) -> Case:
    """An answer that every rater passed. A number could be a grade on any scale, so it is not."""
    human = as_json(Row(0, case.metadata).get("human"))
    raters = list(human.values()) if isinstance(human, dict) else human
    words = [str(one) for one in (raters if isinstance(raters, list) else [raters])]
    passed = words and all(passes(word) and word.strip().isalpha() for word in words)
    if case.reference or not (passed and case.answer):
        return case
    hints = {field: hint for field, hint in case.hints.items() if field != "reference"}
    return case.model_copy(update={"reference": case.answer, "hints": hints})


def _reviewed(wiring: Wiring, earlier: Sequence[Candidate]) -> Iterator[Candidate]:
    from shadowscore.workers.offline.golden_reviews import reviewed_cases

    for case in reviewed_cases(wiring, [one.case for one in earlier]):
        yield _candidate(case, "real")


def _still_founded(
    wiring: Wiring, earlier: Sequence[Candidate], candidates: Sequence[Candidate]
) -> list[Candidate]:
    """A row that is built again is brought up to date by that."""
    from shadowscore.workers.offline.golden_reviews import unfounded

    rebuilt = {one.case.id for one in candidates}
    if gone := unfounded(wiring, [one.case for one in earlier if one.case.id not in rebuilt]):
        console.note(f"Dropped {counted(len(gone), 'row')} whose label no longer stands.")
    return [one for one in earlier if one.case.id not in gone]


def _candidate(case: Case, source: str) -> Candidate:
    subtype, difficulty, named = (as_text(Row(0, case.metadata).get(key)) for key in _STRATUM)
    origin = named.lower() if named and named.lower() in golden.SOURCES else source
    stratum = (subtype or case.name or "general", (difficulty or "unrated").lower(), origin)
    return Candidate(case, stratum)


def read_set(path: Path) -> tuple[list[Candidate], GoldenMark]:
    found, mark = [], None
    for trace in read_traces(path, mapped=True):
        if isinstance(trace, BadRow):
            raise InputError(f"{path}, line {trace.line}: {trace.cause}.")
        mark = mark_of(trace.row or {}) or mark
        marked = is_quarantined(trace.row or {})
        found.append(replace(_candidate(read_case(trace), "real"), marked=marked))
    if mark is None:
        raise InputError(f"{path} is not a golden set. Name another file.")
    return found, mark


def describe(path: Path) -> dict[str, Any]:
    rows, mark = read_set(path)
    counts = Counter(one.stratum for one in rows)
    subtypes, difficulties = (sorted({stratum[n] for stratum in counts}) for n in (0, 1))
    # A source without a single row is the thinnest stratum of all.
    absent = [source for source in golden.SOURCES if all(one[2] != source for one in counts)]
    possible = product(subtypes, difficulties, sorted({stratum[2] for stratum in counts}))
    strata = [
        dict(zip(_STRATUM, one, strict=True))
        | {"rows": counts[one], "thin": counts[one] < golden.THIN}
        for one in possible
    ]
    log = uses_file(path)
    uses = [row.data for row in read_rows(log) if isinstance(row, Row)] if log.exists() else []
    quarantined = sum(one.quarantined for one in rows)
    InputFile(path).warn_if_stale(mark)
    about = {"version": mark.version, "built_at": mark.built_at, "rows": len(rows)}
    return about | {
        "quarantined": quarantined,
        "strata": strata,
        "absent_sources": absent,
        "uses": uses,
    }
