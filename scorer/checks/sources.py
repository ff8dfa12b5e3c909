"""What the application had in front of it when it answered."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from shadowscore.scorer.case import Case, Passage, ToolCall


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


def hands_over_answer(tool: str) -> bool:
    """Some agents answer by calling a tool. Its result echoes the answer, and cannot back it."""
    return tool in ("final_answer", "final_output") or tool.startswith("final_result")


def tool_passages(calls: Iterable[ToolCall], beside: Iterable[Passage]) -> list[Passage]:
    """The calls' results as passages, without those that are passages already."""
    known, found = {passage.text for passage in beside}, []
    for position, call in enumerate(calls, 1):
        text = as_text(call.result)
        backs = not (call.error or hands_over_answer(call.name))
        if backs and text.strip() and text not in known:
            known.add(text)
            found.append(Passage(id=f"tool:{call.name}:{position}", text=text))
    return found


def all_evidence(case: Case) -> list[Passage]:
    """The passages, and any tool results that are not among them."""
    passages = [passage for passage in case.evidence if passage.text.strip()]
    return passages + tool_passages(case.tool_calls, passages)


def evidence_texts(case: Case) -> list[str]:
    # In JSON, an escaped line break would otherwise join the word that follows it.
    return [
        passage.text.replace("\\n", "\n") if passage.text[0] in "[{" else passage.text
        for passage in all_evidence(case)
    ]


def conversation_texts(case: Case) -> Iterator[str]:
    """What was said before the answer, system prompt included. An answer may repeat it."""
    yield case.question or ""
    yield from (message.content for message in case.history)
