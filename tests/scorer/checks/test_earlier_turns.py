"""A row with `messages` holds the calls of earlier turns, which may have rows of their own."""

import pytest

from shadowscore.scorer.case import Case, ToolCall
from shadowscore.scorer.checks.registry import CHECKS

RULES = {
    "tool_allowlist": {"allowed": ["find"]},
    "tool_approval": {"tools": ["cancel"]},
    "tool_order": {"order": ["find", "cancel"]},
    "tool_arguments": {"schemas": {"cancel": {"required": ["id"]}}},
    "tool_result": {"tool": "cancel", "expect": "result == 'done'"},
}
NOW = ToolCall(name="cancel")
EARLIER = ToolCall(name="cancel", user_turn="Is it refundable?", earlier_turn=True)


def result(kind, *calls, session_id=None, **settings):
    case = Case(question="Thanks, bye.", tool_calls=calls, session_id=session_id)
    return CHECKS[kind](**RULES[kind], **settings).evaluate(case)


@pytest.mark.parametrize("kind", RULES)
def test_an_earlier_turns_fault_fails_a_whole_conversation_and_says_where_it_is(kind):
    assert result(kind, EARLIER).reason.endswith(", in an earlier turn")
    assert "set earlier_turns = false" in result(kind, EARLIER, session_id="s").reason
    assert "earlier turn" not in result(kind, EARLIER, NOW, session_id="s").reason


@pytest.mark.parametrize("kind", RULES)
def test_with_a_row_for_each_turn_a_fault_can_be_counted_once(kind):
    assert result(kind, EARLIER, earlier_turns=False).passed is not False
    assert result(kind, EARLIER, NOW, earlier_turns=False).details["calls"] == [1]


@pytest.mark.parametrize(
    ("kind", "before"), [("tool_order", "find"), ("tool_approval", "request_approval")]
)
def test_an_earlier_turns_call_still_prepares_this_turns(kind, before):
    call = ToolCall(name=before, result="approved", earlier_turn=True)
    assert result(kind, call, NOW, earlier_turns=False).passed
