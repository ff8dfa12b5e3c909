"""Reviewed traces as golden rows, with their reviewers' corrected outputs and comments."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shadowscore.integrations.datasets import ReviewNote
from shadowscore.integrations.reader.dataset_items import corrected_text
from shadowscore.ledger.queue import traces
from shadowscore.ledger.queue.traces import TraceRecord
from shadowscore.ledger.review import labels, watched
from shadowscore.ledger.review.reviewed import reviewed
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.review.answers import OVERALL
from shadowscore.scorer.review.labels import HumanVerdict, Label, counting, verdicts_of
from shadowscore.scorer.storable import storable_text
from shadowscore.scorer.times import EPOCH
from shadowscore.workers import console
from shadowscore.workers.wiring import Wiring

Notes = Mapping[str, Sequence[ReviewNote]]
"""By the trace or span that they are on."""


def reviewed_cases(wiring: Wiring, earlier: Sequence[Case]) -> Iterator[Case]:
    """The traces with a settled overall label or a correction, whose text is still stored."""
    with wiring.ledger as ledger:
        with ledger.reading() as db:
            has_traces = traces.has_source(db, wiring.source_name)
        notes = asyncio.run(_notes(wiring)) if has_traces else ({}, {})
        corrections, comments = notes or ({}, {})
        kept = {case.id: case for case in earlier} if notes is None else {}
        with ledger.reading() as db:
            corrected = {one.trace_id or "" for some in corrections.values() for one in some}
            also = watched.keys_of(db, wiring.source_name, corrected).values()
            for record, case, verdict, history in reviewed(db, also):
                said = wiring.settings.redaction.case(_said(record, history, corrections, comments))
                if case.id in kept:
                    said = _with_earlier(said, kept[case.id], history)
                if case.question and (verdict or said.reference):
                    yield _row(record, case, verdict, said)


def unfounded(wiring: Wiring, rows: Sequence[Case]) -> set[str]:
    """The ids of those rows whose label or correction has since been taken back or disputed."""
    sources = {row.id: str(row.metadata.get("source_trace_id", "")) for row in rows}
    with wiring.ledger as ledger, ledger.reading() as db:
        keys = watched.keys_of(db, wiring.source_name, set(sources.values()))
        histories = labels.of_traces(db, keys.values())
    found = set()
    for row in rows:
        if history := histories.get(keys.get(sources[row.id], 0)):
            overall = (one.answer.text for one in verdicts_of(history) if one.name == OVERALL)
            is_relabelled = row.metadata.get("human") not in (None, next(overall, ""))
            if is_relabelled or (
                _is_from_a_label(row, history) and not _is_from_a_label(row, counting(history))
            ):
                found.add(row.id)
    return found


async def _notes(wiring: Wiring) -> tuple[Notes, Notes] | None:
    """Corrections and comments. None when the source cannot be asked, which must not stop us."""
    try:
        async with wiring.connected():
            if (source := wiring.connector.review_notes()) is None:
                return {}, {}
            return _by_subject(await source.corrections()), _by_subject(await source.comments())
    except (ServiceError, InputError) as error:
        console.note(
            "Warning: reviewers' corrected outputs and comments could not be read, so only those "
            f"that the set already has are kept. {error}"
        )
        return None


def _by_subject(notes: Sequence[ReviewNote]) -> Notes:
    found = defaultdict(list)
    for note in notes:
        found[note.subject_id].append(note)
    return found


def _said(record: TraceRecord, history: list[Label], corrections: Notes, comments: Notes) -> Case:
    """As a case, so that it can be redacted as the trace was."""

    def on_trace(notes: Notes) -> list[ReviewNote]:
        # A span below the root has an output of its own, which is not the answer.
        subjects = {record.trace_id, record.root_span_id or record.trace_id}
        found = (one for subject in subjects for one in notes.get(subject, ()))
        own = (one for one in found if one.trace_id in (None, record.trace_id))
        return sorted(own, key=lambda one: one.at)

    texts = [(one.reviewer, one.comment) for one in counting(history)]
    texts += [(one.reviewer, storable_text(one.text)) for one in on_trace(comments)]
    # The desk stores one comment with each of a reviewer's labels.
    listed = [{"by": by, "text": text} for by, text in dict.fromkeys(texts) if text]
    metadata: dict[str, Any] = {"reviewer_comments": listed} if listed else {}
    written = [
        (one.at, one.reviewer, corrected_text(one.text)) for one in on_trace(corrections)[-1:]
    ]
    written += [(one.at or EPOCH, one.reviewer, one.correction) for one in counting(history)]
    for _, by, text in sorted(written, key=lambda one: one[0], reverse=True):
        if text and text.strip():
            return Case(reference=storable_text(text), metadata=metadata | {"corrected_by": by})
    return Case(metadata=metadata)


def _is_from_a_label(row: Case, history: Sequence[Label]) -> bool:
    """Whether the row's correction may have been given here, and not in the source."""
    by = str(row.metadata.get("corrected_by", ""))
    return any(one.correction and one.is_by(by) for one in history)


def _with_earlier(said: Case, row: Case, history: Sequence[Label]) -> Case:
    metadata, comments = dict(said.metadata), said.metadata.get("reviewer_comments", [])
    if earlier := row.metadata.get("reviewer_comments"):
        metadata["reviewer_comments"] = [*earlier, *(one for one in comments if one not in earlier)]
    if (by := row.metadata.get("corrected_by")) and not _is_from_a_label(row, history):
        return Case(reference=row.reference, metadata=metadata | {"corrected_by": by})
    return Case(reference=said.reference, metadata=metadata)


def _row(record: TraceRecord, case: Case, verdict: HumanVerdict | None, said: Case) -> Case:
    passed = bool(verdict and verdict.answer.passed)
    is_easy = verdict and passed and verdict.standing != "adjudicated"
    known = {"source": "real", "source_trace_id": record.trace_id}
    known |= {"source_link": record.link} if record.link else {}
    known |= {"human": "pass" if passed else "fail"} if verdict else {}
    known |= {"labelled_by": "simulated reviewer"} if verdict and verdict.simulated else {}
    metadata = {"difficulty": "easy" if is_easy else "hard"} | case.metadata | known | said.metadata
    reference = said.reference or case.reference or (case.answer if passed else None)
    return case.model_copy(update={"metadata": metadata, "reference": reference})
