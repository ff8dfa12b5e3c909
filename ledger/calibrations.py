"""How far each judge can be trusted, and the cases on which that is checked again."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, delete, insert, select

from shadowscore.ledger import alert_news, events
from shadowscore.ledger.schema.offline import anchors, calibrations
from shadowscore.ledger.schema.pipeline import served_models
from shadowscore.ledger.sql import database_now
from shadowscore.scorer.calibration.trust import Trust

if TYPE_CHECKING:
    from shadowscore.scorer.calibration.anchors import Anchor
    from shadowscore.scorer.calibration.report import Report

_MOST_IDS = 50


def store(db: Connection, report: "Report", served: Collection[str]) -> None:
    """Replaces the score's last calibration, and ends its judge's `judge_drift` alerts."""
    now = database_now(db)
    figure = (
        f"Pearson {report.pearson or 0:.2f}" if report.graded else f"kappa {report.kappa or 0:.2f}"
    )
    found = Trust(
        standing="trusted" if report.trusted else "untrusted",
        reason="; ".join(report.shortfalls) or f"{figure} on {report.n:,} labelled items",
        calibrated_at=now,
        weak_slices=report.weak_slices,
        served_models=tuple(sorted(served)),
    )
    # The judge's reasons quote users' text, which this table would keep past its retention.
    looks = tuple(one.model_copy(update={"judge_reason": ""}) for one in report.review[:_MOST_IDS])
    brief = report.model_copy(update={"review": looks, "split": report.split[:_MOST_IDS]})
    key = {"instrument": report.instrument, "name": report.name}
    db.execute(delete(calibrations).filter_by(**key))
    bodies = {"trust": found.model_dump_json(), "report": brief.model_dump_json()}
    db.execute(insert(calibrations).values(**key, **bodies))
    for alert in alert_news.unresolved(db):
        if (alert.kind, alert.instrument) == ("judge_drift", report.instrument):
            ended = {"resolved_at": now, "resolution": "The judge was calibrated again."}
            alert_news.save(db, alert.model_copy(update=ended), news=True)


def trust(db: Connection, name: str, instrument: str) -> Trust:
    body = db.scalar(select(calibrations.c.trust).filter_by(name=name, instrument=instrument))
    if body is None:
        return Trust()
    found = Trust.model_validate_json(body)
    since = served_models.c.first_seen_at > found.calibrated_at
    query = select(served_models.c.model).where(served_models.c.instrument == instrument, since)
    found = found.given(list(db.scalars(query)))
    for event in events.listed(db, since=found.calibrated_at, kind="anchors"):
        if event.instrument == instrument:
            return found.suspended(event.text)
    return found


def report(db: Connection, name: str, instrument: str) -> "Report | None":
    from shadowscore.scorer.calibration.report import Report

    body = db.scalar(select(calibrations.c.report).filter_by(name=name, instrument=instrument))
    return None if body is None else Report.model_validate_json(body)


def set_anchors(db: Connection, instrument: str, chosen: Sequence["Anchor"]) -> None:
    db.execute(delete(anchors).filter_by(instrument=instrument))
    for position, anchor in enumerate(chosen):
        row = {"user_id": anchor.case.user_id, "body": anchor.model_dump_json()}
        db.execute(insert(anchors).values(instrument=instrument, position=position, **row))


def anchors_of(db: Connection, instrument: str) -> list["Anchor"]:
    from shadowscore.scorer.calibration.anchors import Anchor

    query = select(anchors.c.body).filter_by(instrument=instrument).order_by(anchors.c.position)
    return [Anchor.model_validate_json(body) for body in db.scalars(query)]
