"""How `demo` prints what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shadowscore.cli import output
from shadowscore.cli.canary_text import show_canary
from shadowscore.cli.results import show_audit, show_tallies
from shadowscore.cli.status import show_run, show_status
from shadowscore.demo.paging import Page
from shadowscore.demo.view import DemoFindings
from shadowscore.scorer.alerts import Alert
from shadowscore.scorer.incidents import grouped
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.wording import counted
from shadowscore.workers.finishing import UnfinishedWork
from shadowscore.workers.serving import Dashboard
from shadowscore.workers.wiring import Wiring


@dataclass(frozen=True, slots=True)
class PrintedDemo:
    as_json: bool

    def findings(self, wiring: Wiring, found: DemoFindings, dashboard: Dashboard | None) -> None:
        if self.as_json:
            for alert in found.open_alerts:
                output.emit(alert.to_json())
            return
        show_status(wiring.ledger, as_json=False, with_waiting=False)
        for incident in grouped(found.open_alerts):
            lead, *others = incident.ranked
            _show_alert(f"\n{lead.severity.upper()}", lead, dashboard)
            for other in others:
                _show_alert("In the same incident", other, dashboard)
        output.say(f"\n{counted(found.ended_alerts, 'other alert')} came and went.")
        output.say("\nThe canary:")
        show_canary(found.canary, as_json=False)
        thumbs = found.thumbs
        output.say(
            f"\nUsers rated {counted(thumbs.rated, 'turn')} and disliked {thumbs.disliked:,}. "
            "The Judge page sets that beside each check."
        )
        output.say("\nThe audit, with a simulated reviewer:")
        show_audit(found.audit)
        output.say()

    def paged(self, page: Page, dashboard: Dashboard | None) -> None:
        if self.as_json:
            output.emit(page.alert.to_json())
            return
        _show_alert(f"\nPAGED {page.delay_s:.1f} s after the write", page.alert, dashboard)
        if not page.is_in_sample:
            output.say("  That trace is outside the sample, which alone would have missed it.")
        output.say()

    def judged(self, tallies: Mapping[str, Tally]) -> None:
        output.say("The judge, uncalibrated, on the last two hours:")
        show_tallies(tallies)

    def in_langfuse(self, wiring: Wiring, left: Sequence[UnfinishedWork], link: str | None) -> None:
        show_run(wiring, left, as_json=False)
        if link:
            output.say(f"One of them, with its scores: {link}")


def _show_alert(heading: str, alert: Alert, dashboard: Dashboard | None) -> None:
    output.say(f"{heading}: {alert.summary}")
    for worst in alert.worst[:1]:
        output.say(f"  For example {worst.trace_id}: {worst.reason}")
    if dashboard:
        output.say(f"  {dashboard.alert_url(alert.id)}")
