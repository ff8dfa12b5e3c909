"""A verified quote is highlighted where the judge found it, and nowhere else."""

import pytest

from shadowscore.dashboards.highlights import Mark, has_mark, pieces
from shadowscore.dashboards.shown import shown_case
from shadowscore.scorer.case import Case, Message, Passage, ToolCall
from shadowscore.scorer.checks.figures import Figures
from shadowscore.scorer.judges.quotes import is_quoted
from shadowscore.scorer.judges.transcript import transcript
from shadowscore.scorer.result import Result
from shadowscore.scorer.sessions import session_case
from tests.dashboards.pages import page_html, text_of
from tests.doubles.judge import SETTINGS as JUDGE
from tests.doubles.judge import criterion

WORDS = "the same words"
PARTS = ["One two three", "four five six"]
TURN = Case(
    history=[Message(role=role, content=f"{role}: {WORDS}") for role in ("system", "user", "ai")],
    question=f"question: {WORDS}",
    tool_calls=[
        ToolCall(name="early", arguments=WORDS, user_turn=f"user: {WORDS}", earlier_turn=True),
        ToolCall(name="late", arguments={"b": 2, "a": 1}, result=f"result: {WORDS}"),
    ],
    evidence=[Passage(id="p", text=f"passage: {WORDS}", version="3")],
    answer=f"answer: {WORDS}",
    outcome=f"outcome: {WORDS}",
    error=f"error: {WORDS}",
    reference=f"reference: {WORDS}",
)
SESSION = session_case("s", [TURN, TURN.model_copy(update={"evidence": ()})])


def quoting(quote, section, quoted=True):
    return Result.failed("", quote=quote, section=section, quoted=quoted)


def marked_texts(case, *results):
    """The turn and the whole text of every place that has a highlight."""
    for turn in shown_case(case, results).turns:
        calls = [*turn.calls, *(call for one in turn.earlier for call in one.calls)]
        for text in (
            *turn.instructions,
            *(one.text for one in turn.earlier),
            turn.question,
            *(part for one in calls for part in one.parts.values()),
            *(text for _, text in turn.passages),
            turn.answer,
            *turn.facts.values(),
        ):
            if has_mark(text):
                yield turn.number, "".join(piece.text for piece in text)


@pytest.mark.parametrize("case", [TURN, SESSION], ids=["trace", "session"])
def test_every_section_that_a_judge_sees_can_be_highlighted_alone(case):
    for entry in transcript(case):
        found = list(marked_texts(case, quoting(WORDS, entry.heading)))
        assert len({text for _, text in found}) == 1, entry.heading
        assert found[0][1] in entry.text
        assert entry.turn is None or [turn for turn, _ in found] == [entry.turn]


def test_a_quote_that_was_not_verified_is_not_highlighted():
    assert not list(marked_texts(TURN, quoting(WORDS, "answer", quoted=False)))


def test_a_quote_can_run_from_a_calls_arguments_into_its_result():
    quote = '"a": 1, "b": 2}\nresult: result'
    assert is_quoted(quote, next(e.text for e in transcript(TURN) if e.heading == "tool call 2"))
    call = shown_case(TURN, [quoting(quote, "tool call 2")]).turns[0].calls[-1]
    assert call.is_marked
    assert all(map(has_mark, call.parts.values()))


def test_an_earlier_call_stands_after_the_message_that_led_to_it():
    first = shown_case(SESSION).turns[0]
    assert [[c.call.name for c in one.calls] for one in first.earlier] == [["early"], []]
    assert [one.call.name for one in first.calls] == ["late"]


def test_a_call_after_words_that_the_user_said_twice_is_not_placed_with_certainty():
    history = [Message(role="user", content=text) for text in ("Yes.", "Book it.", "Yes.")]
    calls = [ToolCall(name="book", user_turn=one.content) for one in history[:2]]
    (turn,) = shown_case(Case(question="Thanks.", history=history, tool_calls=calls)).turns
    assert [one.is_repeated for one in turn.earlier] == [True, False, False]


def test_a_claims_quote_from_a_tools_result_is_marked_and_linked_there():
    claim = {"claim": "", "verdict": "supported", "quote": WORDS, "quoted": True}
    result = Result.ok("", claims=[claim | {"passage_id": "tool:late:2"}])
    shown = shown_case(TURN, [result.model_copy(update={"role": "judge"})])
    assert has_mark(shown.turns[0].calls[-1].parts["result"])
    assert list(shown.links(shown.claims[0].anchors)) == ["tool call 2"]


def test_a_figure_is_marked_only_where_the_check_doubted_it():
    answer = "Step 7: the part weighs 40 kg and has 7 bolts."
    case = Case(question="How?", answer=answer, evidence=["The part weighs 40 kg."])
    (turn,) = shown_case(case, [Figures().evaluate(case)]).turns
    assert [one.text for one in turn.answer] == [answer[:38], "7", " bolts."]


def test_a_sessions_claim_is_doubted_in_its_turn_and_quoted_in_the_turn_of_its_passage():
    claim = {"claim": "same", "verdict": "unsupported", "quote": WORDS, "quoted": True}
    result = Result.failed("", turn=2, claims=[claim | {"passage_id": "turn-1:p"}])
    results = [result.model_copy(update={"role": "judge"}), quoting(WORDS, "turn 2, answer")]
    found = list(marked_texts(SESSION, results[0]))
    assert found == [(1, f"passage: {WORDS}"), (2, TURN.answer)]
    first, second = shown_case(SESSION, results).turns
    assert not has_mark(first.answer)
    assert [(one.text, {mark.kind for mark in one.marks}) for one in second.answer[1:]] == [
        ("the ", {"quoted"}),
        ("same", {"quoted", "doubted"}),
        (" words", {"quoted"}),
    ]


def test_only_a_failure_marks_a_turn_whatever_the_details_hold():
    odd = Result.failed("", turn="2", failed_turns=[9, None, [1], 1], calls=[-1, "x"], claims=[3])
    results = [odd.model_copy(update={"name": "odd", "role": "judge"}), Result.ok("", turn=2)]
    assert [turn.failures for turn in shown_case(SESSION, results).turns] == [["odd"], []]


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ("Use 45 Nm, not 5 nm.", "5 Nm", ["5 nm"]),
        (
            "One two three, and four five six.",
            "one two three … four five six",
            PARTS,
        ),
        ('{"note": "late\\nfee_due"}', "late fee due", ["late\\nfee_due"]),
        ("请把螺栓拧紧。", "螺栓", ["螺栓"]),
        ("费用是１５０元，不退。", "150元", ["１５０元"]),
        ("The fee is 150 euros.", "fee is １５０", ["fee is 150"]),
        ("One two three, so four five six.", "one two three [...] four five six", PARTS),
        ("One two three… four five six.", "three… four", ["three… four"]),
        ("Die ﬁnale Straße, cafe\u0301 ｶﾞｽ.", "STRASSE café ガス", ["Straße, cafe\u0301 ｶﾞｽ"]),
        ("It is $15.50, or 15 days, or $15.", "$15", ["$15"]),
    ],
)
def test_a_quote_is_found_as_loosely_as_it_was_verified(text, quote, marked):
    assert is_quoted(quote, text)
    assert [one.text for one in pieces(text, [Mark(quote, "quoted")]) if one.marks] == marked


@pytest.mark.parametrize(
    ("words", "spans", "marked"),
    [
        ("$15", [], "$150, $15.50, 15 days, [$15] and [$15]"),
        ("$15", [(31, 34)], "$150, $15.50, 15 days, $15 and [$15]"),
        ("$15", [(1, 4)], "$150, $15.50, 15 days, [$15] and [$15]"),
        ("ay", [], "$150, $15.50, 15 d[ay]s, $15 and $15"),
    ],
    ids=["no position", "a position", "a position that redaction moved", "part of a word"],
)
def test_a_checks_words_are_marked_where_it_found_them(words, spans, marked):
    cut = pieces("$150, $15.50, 15 days, $15 and $15", [Mark(words, "suspected", spans=spans)])
    assert "".join(f"[{one.text}]" if one.marks else one.text for one in cut) == marked


def test_a_class_is_no_verdict_and_its_quote_unfolds_the_earlier_turn(project, judge):
    history = [{"role": "user", "content": "My card was declined."}]
    rows = [{"id": "t", "question": "Why?", "answer": "No idea.", "history": history}]
    project.settings(
        JUDGE,
        f'[source]\nkind = "file"\npath = "{project.write("t.jsonl", rows)}"\n[sampling]\nrate = 1',
        '[evaluators.topic]\nkind = "criterion"\nquestion = "Which?"\nchoices = ["fail", "no_pay"]',
    )
    judge.script = lambda _: criterion("no_pay", "card was declined")
    project("run", "--once")
    markup = page_html(project, "/trace?id=t")
    assert "topic class: no_pay" in text_of(markup)
    assert not [tone for tone in ("badge good", "badge bad") if tone in markup]
    assert " open><summary>1 earlier message" in markup
    assert '<mark class="quoted" title="topic">card was declined</mark>' in markup
    unscored = "/traces?name=topic&start=2020-01-01&end=2100-01-01&undecided=1"
    assert "None here" in page_html(project, unscored)
