"""Retractions, corrected outputs, who has seen what, and one reviewer for a name in any case."""

import json
from dataclasses import asdict
from itertools import groupby

import sqlalchemy as sa
from alembic import op

from shadowscore.scorer.review.answers import Answer
from shadowscore.scorer.review.labels import Label, latest, still_given, verdicts_of

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("labels", sa.Column("retracts", sa.BigInteger()))
    op.add_column("labels", sa.Column("correction", sa.Text()))
    op.add_column(
        "cases", sa.Column("overlong", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "exposures",
        sa.Column("trace_key", sa.BigInteger(), primary_key=True),
        sa.Column("viewer", sa.Text(), primary_key=True),
    )
    reviews = op.create_table(
        "reviews",
        sa.Column("trace_key", sa.BigInteger(), primary_key=True),
        sa.Column("reviewer_id", sa.Text(), primary_key=True),
        sa.Column("last_label", sa.BigInteger(), nullable=False),
    )
    op.create_index("reviews_recent", "reviews", ["reviewer_id", "last_label"])
    rows = []
    for key, history in _histories().items():
        last = {one.reviewer_id: one.key for one in still_given(history)}
        rows += [{"trace_key": key, "reviewer_id": who, "last_label": last[who]} for who in last]
        if len({one.reviewer for one in history}) > len({one.reviewer_id for one in history}):
            _merge_spellings(key, history)
    op.bulk_insert(reviews, rows)
    _mark_overlong_sessions()


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _histories() -> dict[int, list[Label]]:
    labels, found = _table("labels"), []
    for row in op.get_bind().execute(labels.select().order_by("trace_key", "key")):
        columns = row._asdict()
        del columns["at"]
        answer = Answer(*(columns.pop(name) for name in ("value", "label", "passed")))
        found.append(Label(answer=answer, **columns))
    return {key: list(own) for key, own in groupby(found, lambda one: one.trace_key)}


def _merge_spellings(key: int, history: list[Label]) -> None:
    """Ann and ann were counted as two people, who could agree with or dispute each other."""
    verdicts, items = _table("human_verdicts"), _table("review_items")
    op.execute(verdicts.delete().filter_by(trace_key=key))
    rows = [asdict(one) | asdict(one.answer) | {"trace_key": key} for one in verdicts_of(history)]
    op.bulk_insert(verdicts, [{one.name: row[one.name] for one in verdicts.c} for row in rows])
    people = len({one.reviewer_id for one in latest(history)})
    overcounted = items.update().where(items.c.trace_key == key, items.c.reviewers > people)
    op.execute(overcounted.values(reviewers=people))


def _mark_overlong_sessions() -> None:
    # Such a session is stored without its turns, so its body is short.
    short = "SELECT trace_key, body FROM cases JOIN traces ON traces.key = trace_key "
    short += "WHERE unit = 'session' AND length(body) < 5000"
    cases = _table("cases")
    for key, body in op.get_bind().execute(sa.text(short)).all():
        if not json.loads(body).get("turns"):
            op.execute(cases.update().filter_by(trace_key=key).values(overlong=True))
