"""`compare`: pairwise verdicts in both orders."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.wording import share

if TYPE_CHECKING:
    from shadowscore.cli.wiring import Wiring
    from shadowscore.scorer.gate.comparison import Comparison
    from shadowscore.scorer.judges.pairwise import Pair

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write each pair's verdicts there.")]


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    file: options.File,
    out: Out = None,
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Say which of two answers is better. Each pair is judged in both orders."""
    import asyncio

    from shadowscore.cli.inputs import InputFile
    from shadowscore.cli.wiring import Wiring
    from shadowscore.integrations.files.labelled import PAIR_COLUMNS, pair_row
    from shadowscore.ledger import runs
    from shadowscore.scorer.gate import comparison
    from shadowscore.scorer.judges.pairwise import PROMPT_HASH

    wiring, given = Wiring.load(config), InputFile(file, "compare" if release else None)
    pairs = list(given.rows(PAIR_COLUMNS, lambda row: pair_row(row, wiring.settings.fields)))
    about: dict[str, object] = {"name": file.name}
    outage = None
    if (judge := wiring.settings.judge) and not all(pair.verdicts for pair in pairs):
        pairs, outage = asyncio.run(_judged(wiring, pairs))
        about |= {"judge": judge.model, "prompt_hash": PROMPT_HASH}
    elif not any(pair.verdicts for pair in pairs):
        raise InputError("The rows have no `verdict_ab`, and no judge is set. Add a [judge] table.")
    found = comparison.compare(pairs).model_copy(update=about)
    if out:
        _write_pairs(out, pairs)
    if as_json:
        output.emit(found.model_dump(mode="json"))
    else:
        _show(found)
    with wiring.ledger as ledger, ledger.writing() as db:
        runs.add_comparison(db, found)
    if outage:
        raise outage
    given.exit_if_bad()


async def _judged(wiring: "Wiring", pairs: "list[Pair]") -> "tuple[list[Pair], Exception | None]":
    from dataclasses import replace

    from shadowscore.cli import costs
    from shadowscore.scorer.judge_model import JudgeUnavailableError
    from shadowscore.scorer.judges.pairwise import judge_pair
    from shadowscore.workers.offline import in_order

    hide, outages = wiring.panel.redaction.case, []

    async def judged(pair: "Pair") -> "Pair":
        if pair.verdicts:
            return pair
        a, b = (
            hide(pair.case.model_copy(update={"answer": t})) for t in (pair.answer_a, pair.answer_b)
        )
        shown = replace(pair, case=a, answer_a=a.answer or "", answer_b=b.answer or "")
        try:
            return replace(pair, verdicts=await judge_pair(shown, wiring.judge_model))
        except JudgeUnavailableError as error:
            outages.append(error)
            return pair

    async with wiring.offline(with_judge=True):
        costs.warn_of_self_judging(wiring, {m for p in pairs for m in (p.model_a, p.model_b)})
        with output.progress() as bars:
            task, done = bars.add_task("Judging", total=len(pairs)), []
            async for pair in in_order(pairs, judged, max(1, wiring.slots // 2)):
                done.append(pair)
                bars.advance(task)
    return done, next(iter(outages), None)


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
    from shadowscore.scorer.calibration.wording import figure

    rows = [
        ("Pairs", f"{found.pairs:,}, of which {found.unscored:,} unscored"),
        ("A wins, B wins", f"{found.a_wins:,}, {found.b_wins:,}"),
        ("Ties", f"{found.ties:,}, of which {found.inconsistent:,} changed with the order"),
        ("Both bad", f"{found.both_bad:,}"),
        ("Same in both orders", share(found.consistent, found.pairs - found.unscored)),
        ("A's win rate", found.win_rate.text),
        ("at similar lengths", found.length_matched_win_rate.text),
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
