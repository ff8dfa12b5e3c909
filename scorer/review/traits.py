"""What a trace shows of the task and of the retrieval source, to notice when those change."""

import re
from collections import Counter
from collections.abc import Iterable

from shadowscore.scorer.case import Case, Passage

TRAITS = {
    "task": "task mix",
    "evidence_source": "retrieval source",
    "evidence_version": "retrieval source's version",
}
_SOURCE_KEYS = ("index", "index_name", "collection", "namespace", "source")
_SOURCE_OF_ID = re.compile(r"(?:\w+://)?[^#/:]*(?=[#/:])")
_LONGEST = 200


def traits_of(case: Case) -> dict[str, str | None]:
    """None where the trace does not tell."""
    return {
        "task": (case.name or "")[:_LONGEST],
        "evidence_source": _commonest(_source(passage) for passage in case.evidence),
        "evidence_version": _commonest(passage.version for passage in case.evidence),
    }


def _source(passage: Passage) -> str | None:
    for key in _SOURCE_KEYS:
        if isinstance(named := passage.metadata.get(key), str):
            return named
    prefix = _SOURCE_OF_ID.match(passage.id[:_LONGEST])
    return prefix[0] if prefix else None


def _commonest(values: Iterable[str | None]) -> str | None:
    counts = Counter(value for value in values if value)
    return counts.most_common(1)[0][0][:_LONGEST] if counts else None
