"""How a comparison of two versions is printed."""

from shadowscore.cli import output
from shadowscore.scorer.canary import wording
from shadowscore.scorer.canary.report import CanaryReport


def show_canary(report: CanaryReport, *, as_json: bool) -> None:
    cautions = [text for one in report.scores for text in wording.cautions(one, report)]
    if as_json:
        for row in report.to_json():
            output.emit(row)
        for text in (wording.heading(report), *cautions):
            output.note(text)
        return
    output.say(f"{wording.heading(report)}\n")
    rows = [
        (
            *(one.name, wording.level(one, False), wording.level(one, True)),
            *(wording.difference(one), wording.verdict(one, report.arms.margin)),
        )
        for one in report.scores
    ]
    output.table(("Score", "Old", "New", "Difference (95%)", "Verdict"), rows)
    output.say()
    for title, text_of in (("Mean cost", wording.cost), ("Latency", wording.latency)):
        old, new = map(text_of, report.usage)
        output.say(f"{title}: {old}." if old == new else f"{title}: old {old}; new {new}.")
    for text in cautions:
        output.say(text)
    for one in (one for one in report.scores if one.worst):
        output.say(f"\nThe new arm's worst on {one.name}:")
        for trace in one.worst:
            output.say(f"- {trace.link or trace.trace_id} {trace.reason}".rstrip())
