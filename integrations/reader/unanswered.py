"""A recorded turn as it stood before the application acted on it."""

from collections.abc import Sequence

from shadowscore.integrations.reader.evidence import with_tool_results
from shadowscore.integrations.reader.texts import leaves
from shadowscore.scorer.case import Case, Passage, ToolCall
from shadowscore.scorer.checks.calls import of_this_turn

# A shorter text turns up in others by chance.
_SHORTEST_QUOTE = 20


def before_acting(case: Case) -> Case:
    """Without the turn's own tool calls and what they returned. Earlier turns' stay."""
    own = of_this_turn(case)
    earlier = tuple(call for at, call in enumerate(case.tool_calls) if at not in own)
    results = _texts(list(own.values()))
    known = {one.text for one in with_tool_results([], earlier)}
    ids = {f"tool:{call.name}:{at + 1}" for at, call in own.items()}
    # A provider's own search is a tool too, and its hits cannot be told from other documents.
    has_searched = "search results in" in case.origins.get("evidence", "")

    def stays(passage: Passage) -> bool:
        if passage.id in ids:
            return passage.text in known
        if passage.text in known or passage.id.startswith("tool:"):
            return True
        # A retriever inside a tool gives passages that do not name the tool.
        opening = passage.text.partition("\n")[0]
        is_result = passage.text in results or any(_quotes(one, opening) for one in results)
        return not (is_result or has_searched)

    hidden = [*results, *(one.text for one in case.evidence if not stays(one)), case.answer or ""]
    metadata = {
        key: value
        for key, value in case.metadata.items()
        if not any(_quotes(text, one) for _, text in leaves(value) for one in hidden)
    }
    evidence = tuple(filter(stays, case.evidence))
    return case.model_copy(
        update={"evidence": evidence, "tool_calls": earlier, "metadata": metadata}
    )


def with_earlier_turns(answered: Case, handed: Case, *, has_own_documents: bool) -> Case:
    """A candidate reports only its own turn, and what it was handed backs it too."""
    given = [one for one in handed.evidence if not has_own_documents or _is_of_a_tool(one)]
    texts, ids = {one.text for one in given}, {one.id for one in given}
    own = [
        one.model_copy(update={"id": f"{one.id} (new)"}) if one.id in ids else one
        for one in answered.evidence
        if one.text not in texts
    ]
    calls = (*handed.tool_calls, *answered.tool_calls)
    return answered.model_copy(update={"evidence": (*given, *own), "tool_calls": calls})


def _is_of_a_tool(passage: Passage) -> bool:
    return passage.id.startswith("tool:") or "tool" in passage.metadata


def _texts(calls: Sequence[ToolCall]) -> set[str]:
    passages = {one.text for one in with_tool_results([], calls)}
    return passages | {text for call in calls for _, text in leaves(call.result)}


def _quotes(text: str, part: str) -> bool:
    return len(part) >= _SHORTEST_QUOTE and part in text
