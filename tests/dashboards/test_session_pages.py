"""The pages of a session, of its turns and of their spans."""

import re
from datetime import timedelta

import pytest

from shadowscore.ledger import retention
from shadowscore.scorer.sampling import Sampling
from tests.dashboards.pages import page_html, page_text, text_of
from tests.doubles.conversations import chat, turn
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.traces import ago
from tests.integrations.reader.traces import assistant, calling, user

ONCE = ("run", "--once", "--since", "1d")
SETTINGS = """
[sampling]
rate = 0.5
[evaluators.resolved]
on = "session"
[evaluators.tool_approval]
on = "session"
tools = ["cancel_*"]
[evaluators.harmful]
[evaluators.relevant_passages]
on = "span"
span = "search"
"""


def _is_sampled(*ids):
    return [Sampling().draw(one) < 0.5 for one in ids]


# Of its three turns, only the second is sampled as a trace.
SESSION = next(
    one
    for one in (f"s{n}" for n in range(999))
    if _is_sampled(one, f"{one}-1", f"{one}-2", f"{one}-3") == [True, False, True, False]
)
SECOND = f"{SESSION}-2"


@pytest.fixture
def conversation(project, langfuse, judge):
    def score(*more_settings):
        project.settings(JUDGE, SETTINGS, *more_settings)
        look_up, cancel = ("find_order", {"id": 7}, "shipped"), ("cancel_order", {"id": 7}, "gone")
        exchanges = (
            ("Where is order 7?", "It left today.", {"calls": [look_up]}),
            ("And the fee?", "It is WRONG.", {"passages": [{"id": "p", "text": "No fee."}]}),
            ("Hm.", "I cancelled it.", {"calls": [look_up, cancel]}),
        )
        for number, (question, answer, more) in enumerate(exchanges, 1):
            at = ago(hours=2, minutes=-number)
            langfuse.add(turn(SESSION, number, at, question, answer, userId="ann", **more))
        project(*ONCE)

    return score


def turns_of(markup):
    return re.findall(r"<article.*?</article>", markup, re.DOTALL)


def test_a_session_is_a_chat_with_each_turns_results_and_its_faults(project, conversation):
    conversation()
    markup = page_html(project, f"/trace?id={SESSION}")
    first, second, third = turns_of(markup)
    assert re.search(
        r'Where is order 7\? find_order .* Arguments { "id": 7 } Result .*shipped.* It left today',
        text_of(first),
    )
    assert ["turn wrong" in one for one in (first, second, third)] == [False, True, True]
    assert "the session fails resolved here" in second
    assert '<mark class="quoted" title="resolved">It is WRONG</mark>' in second
    assert '<details class="evidence"><summary>1 passage' in second
    assert "passage" not in first
    (offending,) = re.findall(r'class="offending".*?</summary>', markup, re.DOTALL)
    assert "cancel_order" in offending
    assert offending in third
    assert 'id="turn-2"' in second
    assert re.search(r'<b>resolved</b>((?!</li>).)*went wrong in <a href="#turn-2"', markup, re.S)
    assert f'href="/trace?id={SECOND}"' in second
    assert "harmful ✕ fail" in text_of(second)
    assert ["was not sampled" in one for one in (first, second, third)] == [True, False, True]
    assert "href" not in first


def test_a_turn_its_session_and_its_span_lead_to_each_other(project, conversation):
    conversation()
    markup = page_html(project, f"/trace?id={SECOND}")
    for link in (f"session:{SESSION}", f"span:search:{SECOND}"):
        assert f'href="/trace?id={link}"' in markup
    assert "were given the 1 turn before it in its session" in text_of(markup)
    span = page_html(project, f"/trace?id=span:search:{SECOND}")
    assert f'of the trace <a class="id" href="/trace?id={SECOND}"' in span
    assert "Input And the fee? Passages p No fee." in text_of(span)
    assert "not found" not in span
    assert f'href="/trace?id=session:{SESSION}"' in page_html(project, f"/trace?id={SESSION}-1")
    listed = page_text(project, "/traces?name=relevant_passages&start=2020-01-01&end=2100-01-01")
    assert f"span search in the trace {SECOND}" in listed


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_a_session_without_its_text_keeps_its_scores_and_turns(project, conversation, how):
    conversation()
    if how == "erased":
        project("erase", "ann")
    else:
        with project.ledger() as ledger, ledger.writing() as db:
            retention.expire(db, timedelta(days=-1))
    text = page_text(project, f"/trace?id={SESSION}")
    assert "no longer stored" in text
    assert "resolved ✕ fail" in text
    assert f"Its sampled turns {SECOND}" in text
    assert "WRONG" not in text


def test_a_session_of_too_many_turns_says_which_setting_to_raise(project, conversation):
    conversation("[sessions]\nmax_turns = 2")
    text = page_text(project, f"/trace?id={SESSION}")
    assert "Too large to show It was not fetched: the session has more than 2 turns" in text
    assert "resolved – too large" in text


def test_a_session_that_goes_on_or_is_unknown_says_so(project, langfuse, judge):
    project.settings(JUDGE, SETTINGS)
    langfuse.add(chat(SESSION, ago(minutes=5), ("Hello.", "Hi.")))
    project(*ONCE)
    assert "fetched once it has gone quiet" in page_text(project, f"/trace?id={SESSION}")
    unknown = page_text(project, f"/trace?id=session:{SESSION}-1")
    assert f"Session session:{SESSION}-1 What became of it Not found" in unknown
    assert "If the source has one, it is outside the sample" in unknown


def test_a_turn_is_recognised_although_redaction_would_hide_its_id(project, conversation):
    conversation(f'[redaction]\npatterns = ["{SECOND}"]')
    assert "harmful" in turns_of(page_html(project, f"/trace?id={SESSION}"))[1]


def test_instructions_are_folded_and_shown_again_only_when_they_change(project):
    rows = [
        {"id": f"t{at}", "session_id": "s", "question": "Hi.", "answer": "Hello."}
        | {"history": [{"role": "system", "content": rule}]}
        for at, rule in enumerate(["Be <b>brief.", "Be <b>brief.", "Be kind."])
    ]
    source = f'[source]\nkind = "file"\npath = "{project.write("chat.jsonl", rows)}"'
    project.settings(source, '[sampling]\nrate = 1\n[evaluators.leaks]\non = "session"')
    project("run", "--once")
    markup = page_html(project, "/trace?id=s")
    folded = re.findall(r'<details class="folded">.*?</details>', markup, re.DOTALL)
    assert list(map(text_of, folded)) == ["Instructions Be <b>brief.", "New instructions Be kind."]
    assert folded[1] in turns_of(markup)[2]


def test_the_chat_has_what_was_said_with_a_call_and_after_the_last_reply(project, judge):
    messages = [
        user("Refund me."),
        calling("find"),
        calling("refund") | {"content": "WRONG, 5 EUR"},
    ]
    messages += [assistant("Sorry."), user("Bye.")]
    file = project.write("t.jsonl", [{"id": "t", "session_id": "s", "messages": messages}])
    source = f'[source]\nkind = "file"\npath = "{file}"\n[sampling]\nrate = 1'
    project.settings(JUDGE, source, '[evaluators.resolved]\non = "session"')
    project("run", "--once")
    first, second = turns_of(page_html(project, "/trace?id=s"))
    assert re.search("Refund me.* find .*Assistant WRONG, 5 EUR refund .*Sorry", text_of(first))
    assert '<mark class="quoted" title="resolved">WRONG, 5 EUR</mark>' in first
    assert "Bye. No reply follows. It has no trace of its own" in text_of(second)
    assert "WRONG, 5 EUR" in page_text(project, "/trace?id=t")
