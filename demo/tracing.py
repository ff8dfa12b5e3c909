"""A turn of the assistant, as the spans that an instrumented application would record."""

from datetime import datetime
from random import Random
from typing import Any

from shadowscore.demo.assistant import DemoTurn
from shadowscore.demo.conversations import Conversation
from shadowscore.integrations.spans import Span
from shadowscore.scorer.sampling import TraceHead

_SYSTEM_PROMPT = (
    "You help maintenance technicians. Answer from the equipment manuals only. "
    "Propose a work order first, and create it only after the user approves."
)
_MODELS = ("gpt-4.1", "gpt-4.1-mini", "gpt-4.1-mini")
_TOOLS_SHARE = 0.3
"""The part of a trace's time that passes before the model starts to write."""


def spans_of(head: TraceHead, turn: DemoTurn, conversation: Conversation) -> list[Span]:
    """The root comes first, and each parent before its children."""
    dice = Random(head.id)
    chat = [message.model_dump() for message in turn.history]
    chat.append({"role": "user", "content": turn.question})
    spans: list[Span] = []

    def moment(share: float) -> datetime:
        return head.start + ((head.end or head.start) - head.start) * share

    def add(parent: Span | None, during: tuple[float, float], **fields: Any) -> Span:
        span = Span(
            trace_id=head.id,
            id=f"{dice.getrandbits(64):016x}",
            parent_id=parent.id if parent else None,
            is_root=parent is None,
            start=moment(during[0]),
            end=moment(during[1]),
            trace_name=head.name,
            environment=head.environment,
            release=head.release,
            user_id=conversation.user_id,
            session_id=conversation.id,
            **fields,
        )
        spans.append(span)
        return span

    root = add(None, (0, 1), name=head.name, kind="agent", input=chat, output=turn.answer)
    root.metadata = {"plan": conversation.plan}
    each = _TOOLS_SHARE / len(turn.calls)
    for position, call in enumerate(turn.calls):
        during = (each * (position + 0.05), each * (position + 1))
        tool = add(root, during, name=call.name, kind="tool", input=call.arguments)
        tool.output, tool.error = call.result, call.error
        if turn.passages:
            retriever = add(tool, during, name="manual-index", kind="retriever")
            retriever.input = call.arguments["query"]
            retriever.output = [one.model_dump(exclude={"metadata"}) for one in turn.passages]
    context = [f"[{passage.id}] {passage.text}" for passage in turn.passages]
    llm = add(root, (_TOOLS_SHARE, 0.99), name="answer", kind="llm", model=dice.choice(_MODELS))
    llm.input = [{"role": "system", "content": "\n\n".join([_SYSTEM_PROMPT, *context])}, *chat]
    llm.output = {"role": "assistant", "content": turn.answer}
    return spans
