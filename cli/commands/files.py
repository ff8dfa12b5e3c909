"""`inspect` and `score`: a trace file, with no outside system written to."""

from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.units import Unit

if TYPE_CHECKING:
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring


def register(app: typer.Typer) -> None:
    app.command()(inspect)
    app.command()(score)


def inspect(
    file: options.File,
    unit: Annotated[
        Unit, typer.Option(help="Show sessions, or the spans that evaluators take.")
    ] = "trace",
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show what the evaluators would get from a file's traces."""
    from shadowscore.cli.results import case_keys, show_case
    from shadowscore.workers.offline.file_units import units_of
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.settings import load_settings

    given, settings = InputFile(file, "inspect" if release else None), load_settings(config)
    suite, shown = settings.suite() if unit == "span" else None, 0
    traces = given.traces(settings.fields)
    for case in units_of(traces, settings, sessions=unit == "session", spans_for=suite):
        if case.unit == unit:
            shown += 1
            output.emit(case_keys(case)) if as_json else show_case(case)
    if unit == "span" and not shown:
        output.note('No evaluator with on = "span" takes a span of this file.')
    given.raise_if_bad()


def score(
    file: options.File,
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate a file's traces, and their sessions and spans."""
    import asyncio

    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring

    given = InputFile(file, "score" if release else None)
    asyncio.run(_score(Wiring.load(config), given, as_json=as_json))
    given.raise_if_bad()


async def _score(wiring: "Wiring", given: "InputFile", *, as_json: bool) -> None:
    from collections import Counter, defaultdict

    from shadowscore.cli.results import result_keys, show_tallies, title_of, unit_keys
    from shadowscore.scorer.tally import Tally
    from shadowscore.scorer.verdict import verdict_of
    from shadowscore.workers import costs
    from shadowscore.workers.offline.file_units import units_to_score
    from shadowscore.workers.offline.offline import in_order

    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    classes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    warned = False
    async with wiring.offline() as offline:
        if wiring.settings.judge is None and not wiring.suite.decisions:
            output.note(costs.NO_JUDGE)
        cases = units_to_score(given.traces(wiring.settings.fields), wiring.settings, wiring.suite)
        is_batched = any(one.evaluator.takes_batches() for one in wiring.suite.checks)
        at_once = max(2 * wiring.slots, 2 * wiring.decision_slots, 64 if is_batched else 0)
        async for case, found in in_order(cases, offline.evaluate_unit, at_once):
            warned = warned or costs.warn_of_self_judging(wiring, [case.model])
            verdict = verdict_of(found.results)
            verdicts[case.unit][verdict.headline] += 1
            if as_json:
                scores = {result.name: result_keys(result) for result in found.results}
                summed = {"passed": verdict.passed, "flags": verdict.flags}
                output.emit({**unit_keys(case), **summed, "scores": scores})
                continue
            title = case.id if case.unit == "trace" else title_of(case)
            output.say(f"{verdict.headline:9} {title}")
            for result in found.results:
                tallies[result.name].add(Tally.of(result))
                if result.decided and result.value is None:
                    classes[result.name][str(result.label)] += 1
                if any(flag.endswith(f":{result.name}") for flag in verdict.flags):
                    output.say(f"{'':9} {result.name}: {' '.join(result.reason.split())}")
        if not as_json:
            output.say()
            show_tallies(tallies, classes)
            output.say()
            for unit, words in verdicts.items():
                output.say(f"{unit.title()}s: " + ", ".join(f"{n:,} {w}" for w, n in words.items()))
