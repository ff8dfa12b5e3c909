"""How `demo` prints what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shadowscore.cli import output
from shadowscore.cli.results import show_audit, show_tallies
from shadowscore.cli.status import show_run, show_status
from shadowscore.demo.view import DemoFindings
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
            output.say(f"\n{lead.severity.upper()}: {lead.summary}")
            if dashboard:
                output.say(f"  {dashboard.alert_url(lead.id)}")
            for worst in lead.worst[:1]:
                output.say(f"  For example {worst.trace_id}: {worst.reason}")
            for other in others:
                output.say(f"  In the same incident: {other.summary}")
        output.say(f"\n{counted(found.ended_alerts, 'other alert')} came and went.")
        unapproved = found.unapproved_writes
        output.say(f"\nUnapproved writes: {len(unapproved):,} traces failed tool_approval.")
        for trace, result in unapproved[:1]:
            where = dashboard.trace_url(trace.trace_id) if dashboard else trace.trace_id
            output.say(f"  For example {where}: {result.reason}")
        output.say("\nThe audit, with a simulated reviewer:")
        show_audit(found.audit)
        output.say()

    def judged(self, tallies: Mapping[str, Tally]) -> None:
        output.say("The judge, uncalibrated, on the last two hours:")
        show_tallies(tallies)

    def in_langfuse(self, wiring: Wiring, left: Sequence[UnfinishedWork], link: str | None) -> None:
        show_run(wiring, left, as_json=False)
        if link:
            output.say(f"One of them, with its scores: {link}")
