"""Conditions that narrow a list of traces by what people said of them."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, select

from shadowscore.ledger.schema.review import audit_chances, human_verdicts
from shadowscore.scorer.review.answers import OVERALL

LabelFilter = Literal["any", "none", "fail", "pass", "disputed", "unsure", "settled"]
"""A label is settled when people's overall verdict is a pass or a fail."""


def labelled(key: ColumnElement[int], wanted: LabelFilter) -> ColumnElement[bool]:
    human = human_verdicts.c
    every = select(human.trace_key)
    overall = every.where(human.name == OVERALL)
    return {
        "any": key.in_(every),
        "none": key.not_in(every),
        "fail": key.in_(overall.where(~human.passed)),
        "pass": key.in_(overall.where(human.passed)),
        "disputed": key.in_(every.where(human.standing == "disputed")),
        "unsure": key.in_(overall.where(human.standing == "unsure")),
        "settled": key.in_(overall.where(human.passed.is_not(None))),
    }[wanted]


def drawn(key: ColumnElement[int], start: datetime, end: datetime) -> ColumnElement[bool]:
    """By the audit, in that range."""
    chances = audit_chances.c
    in_range = (chances.timestamp >= start, chances.timestamp < end)
    return key.in_(select(chances.trace_key).where(chances.drawn, *in_range))
