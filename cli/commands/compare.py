"""`compare`: pairwise verdicts in both orders."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.wording import share

if TYPE_CHECKING:
    from shadowscore.scorer.gate.comparison import Comparison
    from shadowscore.scorer.judges.pairwise import Pair

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write each pair's verdicts there.")]


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE|RUN_A", help="A file of pairs, or the first of two runs."),
    ],
    other: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN_B]",
            help="A run is an id or a results file. `recorded` is the other run's traces.",
        ),
    ] = None,
    out: Out = None,
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Say which of two answers is better. Each pair is judged in both orders."""

    from shadowscore.workers.offline import comparing
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring

    wiring, given = Wiring.load(config), InputFile(file, "compare" if release else None)
    if other is None:
        found, pairs, outage = comparing.compare(wiring, given)
    else:
        found, pairs, outage = comparing.compare_runs(wiring, str(file), other)
    if out:
        _write_pairs(out, pairs)
    if as_json:
        output.emit(found.model_dump(mode="json"))
    else:
        _show(found)
    if outage:
        raise outage
    given.raise_if_bad()


def _write_pairs(path: Path, pairs: "list[Pair]") -> None:
    from shadowscore.integrations.files.saving import saved
    from shadowscore.scorer.gate.comparison import winner

    with saved(path) as file:
        for pair in pairs:
            row = {"id": pair.case.id, "question": pair.case.question, "winner": winner(pair)}
            for key in ("answer_a", "answer_b", "model_a", "model_b", "human", "group"):
                row[key] = getattr(pair, key)
            row["verdict_ab"], row["verdict_ba"] = pair.verdicts or (None, None)
            file.write(output.json_line(row) + "\n")


def _show(found: "Comparison") -> None:
    from shadowscore.cli.paired_text import show_changes
    from shadowscore.scorer.calibration.wording import figure

    if found.runs:
        output.say(f"{found.name}, in points of 100:")
        show_changes(found.scores, "A", "B")
        output.say("\n".join([*found.notes, ""]))
        if found.judge is None:
            return
    output.say(f"{found.headline}\n")
    sides = "answer_a wins, answer_b wins" if found.is_by_model else "A wins, B wins"
    rows = [
        ("Pairs", f"{found.pairs:,}, of which {found.unscored:,} unscored"),
        (sides, f"{found.a_wins:,}, {found.b_wins:,}"),
        ("Ties", f"{found.ties:,}, of which {found.inconsistent:,} changed with the order"),
        ("Both bad", f"{found.both_bad:,}"),
        ("Same in both orders", share(found.consistent, found.pairs - found.unscored)),
    ]
    if found.labelled:
        rows.append(("Kappa against people", f"{figure(found.kappa)} on {found.labelled:,} labels"))
    output.table(("", ""), rows)
    if found.matrix:
        output.say()
        output.table(
            ("wins against", *found.matrix),
            (
                (
                    model,
                    *(
                        f"{r.rate:.0%} of {r.of}" if r else None
                        for r in map(rates.get, found.matrix)
                    ),
                )
                for model, rates in found.matrix.items()
            ),
        )
