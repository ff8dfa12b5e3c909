"""What the application had in front of it when it answered."""

import json
from collections.abc import Iterator
from typing import Any

from shadowscore.scorer.case import Case


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def decoded(value: Any) -> Any:
    """Tools often give their JSON as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def evidence_texts(case: Case) -> list[str]:
    """The passages, and any tool results that are not among them."""
    passages = [passage.text for passage in case.evidence]
    known = set(passages)
    # An escaped line break would otherwise join the word that follows it.
    results = [as_text(call.result) for call in case.tool_calls]
    texts = passages + [text.replace("\\n", "\n") for text in results if text not in known]
    return [text for text in texts if text.strip()]


def conversation_texts(case: Case) -> Iterator[str]:
    """What was said before the answer, system prompt included. An answer may repeat it."""
    yield case.question or ""
    yield from (message.content for message in case.history)
