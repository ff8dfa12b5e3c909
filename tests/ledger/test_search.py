"""What a person pastes is understood, and an id that nobody has is not called unsampled."""

import pytest
from sqlalchemy import update

from shadowscore.ledger.queue import search, traces
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.scorer.chances import Chances
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.sampling import TraceHead
from shadowscore.scorer.times import utc_now

ID = "4bf92f3577b34da6a3ce929d0e0e4736"
LANGFUSE, PHOENIX = "https://langfuse.example/project/p", "http://phoenix.example/sub/projects/UHJv"
UNDERSTOOD = {
    f" {ID}\n": ID,
    "https://app.example/chat/7": "https://app.example/chat/7",
    f"{LANGFUSE}/traces/{ID}?observation=unknown&timestamp=1": ID,
    f"{LANGFUSE}/traces/{ID}?observation=step": f"span:step:{ID}",
    f"<{LANGFUSE}/traces?peek={ID}>": ID,
    f"{LANGFUSE}/observations?peek=unknown&traceId={ID}": ID,
    f"{LANGFUSE}/traces/a%2Fb+c": "a/b+c",
    f"{LANGFUSE}/sessions/chat%201": "session:chat 1",
    f"https://langfuse.example/trace/{ID}": ID,
    f"{PHOENIX}/traces/{ID}?selectedSpanNodeId=U3Bhbg": ID,
    f"{PHOENIX}/spans/{ID}": ID,
    f"{PHOENIX}/sessions/UHJv?selectedTraceId={ID}": ID,
    f"{PHOENIX}/traces/evaluation": ID,
    "http://phoenix.example/redirects/traces/evaluation": ID,
    "http://phoenix.example/redirects/spans/root": ID,
    "http://phoenix.example/redirects/sessions/s": "session:s",
    "http://127.0.0.1:8000/trace?id=session:a+b#turn-2": "session:a b",
}
REFUSED = {
    " ": "Give the id",
    f"{LANGFUSE}/traces": "names no trace",
    "http://[": "names no trace",
    f"{PHOENIX}/sessions/UHJv": "Copy the session's id",
    "http://phoenix.example/redirects/spans/%00": "no span with this id",
}


@pytest.fixture
def db(ledger):
    ids = (ID, f"span:step:{ID}", "session:chat-2026-ann", "https://app.example/chat/7")
    with ledger.writing() as db:
        heads = [(TraceHead(one, utc_now()), Chances(1)) for one in ids]
        traces.add_sampled(db, "file", heads, live=False)
        own = update(tables.traces).filter_by(trace_id=ID)
        db.execute(own.values(eval_id="evaluation", root_span_id="root"))
        yield db


def test_an_address_gives_its_id_or_says_why_not(db):
    assert {given: search.resolve(db, given) for given in UNDERSTOOD} == UNDERSTOOD
    for given, said in REFUSED.items():
        with pytest.raises(InputError, match=said):
            search.resolve(db, given)


def test_a_slip_finds_the_id_that_was_meant(db):
    for slip in (ID[1:], ID[:12], ID.upper(), f"{ID}.", ID.replace("92f", "9zf")):
        assert search.similar_ids(db, slip) == [ID]
    assert search.similar_ids(db, "chat-2026-an") == ["session:chat-2026-ann"]
    for other in (ID[:4], ID[::-1], "%" * 32, "hello\0 there"):
        assert search.similar_ids(db, other) == []
