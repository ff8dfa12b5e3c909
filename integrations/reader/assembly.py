"""One case from the spans of a trace."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from shadowscore.integrations.payloads import decoded, storable
from shadowscore.integrations.reader import passages
from shadowscore.integrations.reader.attributes import listed_under, tool_identity
from shadowscore.integrations.reader.dialogue import Dialogue, last_question
from shadowscore.integrations.reader.plain import STATED_FIELDS, history_of, typed
from shadowscore.integrations.reader.texts import looked_up
from shadowscore.integrations.reader.tool_calls import CallLog
from shadowscore.integrations.reader.tree import Tree, end_of, start_of
from shadowscore.integrations.spans import Span
from shadowscore.scorer.case import Passage

_RETRIEVES = re.compile(r"(?i)retriev|search|rerank|(?:get|fetch|load|find).?(?:doc|context|chunk)")
_FRAMEWORK_METADATA = re.compile(
    r"l[cs]_|langgraph_|checkpoint_|(?:is_langchain_root|tags|tools|finish_reason)$"
)


def fields_of(spans: Sequence[Span]) -> dict[str, Any]:
    """The fields of a Case, but for its id."""
    tree = Tree(spans)
    dialogue, root = Dialogue(tree), tree.root
    log = _call_log(tree, dialogue)
    calls = log.calls(dialogue.question)
    outermost_first = [root, *tree.spans]
    models = [span for span in _innermost_models(tree) if span.cost_usd]
    metadata = _metadata(tree)

    def any_span(field: str, *preferred: Span | None) -> Any:
        found = (getattr(span, field) for span in (*preferred, *outermost_first) if span)
        return storable(next(filter(None, found), None))

    return {
        "timestamp": root.start,
        "name": storable(root.trace_name or root.name or None),
        "model": any_span("model", dialogue.model, *(s for s in spans if s.kind == "llm")),
        "question": storable(dialogue.question),
        "answer": storable(dialogue.answer),
        "history": history_of(dialogue.earlier_turns),
        "evidence": passages.numbered(_retrieved(tree, dialogue), [*calls, *log.earlier]),
        "tool_calls": calls,
        "user_id": any_span("user_id"),
        "session_id": any_span("session_id"),
        "tags": tuple(dict.fromkeys(storable(tag) for s in outermost_first for tag in s.tags)),
        "metadata": metadata,
        "environment": any_span("environment"),
        "release": any_span("release"),
        "prompt_version": any_span("prompt_version", dialogue.model),
        "latency_s": _latency(tree),
        "cost_usd": sum(span.cost_usd or 0 for span in models) or root.cost_usd or None,
        "error": storable(root.error) if root.is_root else None,
        "finish_reason": storable(dialogue.finish_reason),
        **_stated(root, metadata),
    }


def _stated(root: Span, metadata: dict[str, Any]) -> dict[str, Any]:
    """What only the application can know, where it wrote it under the field's own name."""
    found = {}
    for name in STATED_FIELDS:
        value = metadata.get(name)
        if value is None and name == "outcome":
            value = looked_up(root.output, (name,))
        # `allowed: true` is a guardrail's word, and no list of tools.
        if isinstance(value, list) if name == "allowed" else isinstance(value, str):
            found[name] = typed(name, value)
    return found


def _latency(tree: Tree) -> float | None:
    spans = [tree.root] if tree.root.is_root and tree.root.end else tree.spans
    timed = [span for span in spans if span.start and span.end]
    if not timed:
        return None
    return max(0, (max(map(end_of, timed)) - min(map(start_of, timed))).total_seconds())


def _metadata(tree: Tree) -> dict[str, Any]:
    """The root's, then inner spans'. None from after the agent could act: approval is late then."""
    acts = [start_of(span) for span in tree.spans if span.kind == "tool"]
    acts += [end_of(span) for span in tree.spans if span.kind == "llm"]
    cutoff = min(acts, default=None)
    early = (span for span in tree.spans if cutoff is None or start_of(span) < cutoff)
    found: dict[str, Any] = {}
    for span in (tree.root, *early):
        for key, value in span.metadata.items():
            if key not in found and not _FRAMEWORK_METADATA.match(key):
                found[key] = value
    return dict(storable(found))


def _innermost_models(tree: Tree) -> Iterator[Span]:
    """Wrappers record the call that they wrap a second time."""
    for span in tree.spans:
        if span.kind == "llm" and not any(child.kind == "llm" for child in tree.children(span)):
            yield span


def _call_log(tree: Tree, dialogue: Dialogue) -> CallLog:
    log = CallLog()
    # A handoff's span repeats the model's call to `transfer_to_…`.
    runs = (s for s in tree.spans if s.kind == "tool" and not s.name.startswith("handoff to "))
    tools = {span.id: tool_identity(span)[0] for span in runs}
    for span in tree.spans:
        # A framework and a decorator may both trace one call.
        if span.id in tools and tools.get(span.parent_id or "") != tools[span.id]:
            log.add_span(span)
    models = list(_innermost_models(tree))
    for span in models:
        log.add_requests((call for turn in tree.said(span) for call in turn.calls), span)
    for span in models:
        heard = tree.heard(span)
        if any(turn.calls for turn in heard):
            log.add_conversation(heard, last_question(heard) or 0, start_of(span), of_user=False)
    log.add_conversation(*dialogue.conversation, end_of(tree.root), of_user=True)
    return log


def _retrieved(tree: Tree, dialogue: Dialogue) -> list[Passage]:
    found: dict[str, list[Passage]] = {}

    def search_on(span: Span) -> bool:
        """A retriever's own result stands for those of the retrievers inside it."""
        if span.kind == "retriever" and (documents := _documents(span)):
            found[span.id] = documents
        return span.id not in found and span.kind != "evaluator"

    for _ in tree.walk(search_on):
        pass
    if found or any(span.kind == "retriever" for span in tree.spans):
        return passages.merged(found.values())
    return _untyped(tree, dialogue)


def _documents(retriever: Span) -> list[Passage]:
    for prefix in (
        "retrieval.documents",
        "reranker.output_documents",
        "gen_ai.retrieval.documents",
    ):
        if listed := listed_under(retriever.attributes, prefix):
            return passages.documents_in(listed)
    return passages.documents_in(retriever.output)


def _untyped(tree: Tree, dialogue: Dialogue) -> list[Passage]:
    """Where no span calls itself a retriever: by a span's name, by a key, or in the prompt."""
    named = [
        passages.documents_in(span.output)
        for span in dialogue.front
        if span.kind == "span"
        and span is not tree.root
        and _RETRIEVES.search(span.name)
        and not tree.said(span)
        and (isinstance(decoded(span.output), list | dict) or not tree.children(span))
    ]
    if any(named):
        return passages.merged(named)
    for span in dialogue.front:
        for payload in (span.output, span.input, span.metadata):
            value = looked_up(payload, passages.EVIDENCE_KEYS)
            # An object under `context` is the application's state more often than a document.
            if isinstance(value, list | str) and (documents := passages.documents_in(value)):
                return documents
    return passages.in_prompt(tree.heard(dialogue.model)) if dialogue.model else []
