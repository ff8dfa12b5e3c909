"""Warning that the provider will shut a judge's model down."""

from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from shadowscore.ledger.alerts import alert_news, alerts
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.hashing import digest

_NOTICE = timedelta(days=30)


def shutdown_warning(model: str, day: date | None, now: datetime) -> str | None:
    if day is None or day - now.date() > _NOTICE:
        return None
    return (
        f"The provider's shutdown date for {model} is {day.isoformat()}, and judging with it "
        "stops then. Try a current model with `shadowscore trial CANDIDATE.toml --since 7d`, then "
        "name it under [judge]."
    )


def watch_shutdowns(
    db: Connection, models: Collection[str], dates: Mapping[str, date | None], now: datetime
) -> None:
    """A model that `dates` leaves out keeps its alert: the list may be down, or the model gone."""
    warnings = {model: shutdown_warning(model, dates.get(model), now) for model in models}
    # The other alerts of this kind are about one instrument.
    ours = [alert for alert in alerts.listed(db, kind="judge_drift") if alert.instrument is None]
    for alert in ours:
        if alert.resolved_at is not None:
            continue
        if alert.name is None or alert.name not in models:
            why = "The judge uses another model."
        elif alert.name in dates and warnings[alert.name] != alert.summary:
            why = "The provider has changed the date."
        else:
            continue
        ended = alert.model_copy(update={"resolved_at": now, "resolution": why})
        alert_news.save(db, ended, news=True)
    known = {
        one.summary for one in ours if one.accepted_by or one.resolved_by or not one.resolved_at
    }
    for model, text in warnings.items():
        if text and text not in known:
            alert = Alert(
                id=digest("shutdown", model, now.isoformat(), length=8),
                kind="judge_drift",
                severity="warning",
                name=model,
                summary=text,
                raised_at=now,
                since=now,
            )
            alert_news.save(db, alert, news=True)
