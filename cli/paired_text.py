"""Paired changes of scores, for reading."""

from collections.abc import Sequence

from shadowscore.cli import output
from shadowscore.scorer.gate.paired import cautions
from shadowscore.scorer.gate.run import PairedChange


def show_changes(changes: Sequence[PairedChange], before: str, after: str) -> None:
    output.table(
        ("score", before, after, "change", "95% interval", "pairs", "up, down", ""),
        ((one.name, *one.cells, one.verdict) for one in changes),
    )
    for one in changes:
        if one.only_before or one.only_after:
            output.say(
                f"{one.name} leaves out the cases that only one side has a score for: "
                f"{before} {one.only_before:,}, {after} {one.only_after:,}."
            )
    for text in cautions(changes):
        output.say(text)
