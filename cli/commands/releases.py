"""`eval` and `gate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.wording import counted

if TYPE_CHECKING:
    from shadowscore.scorer.gate.run import Run


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)
    app.command()(gate)


def evaluate(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The eval set, or dataset:NAME.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Default: the answers that the set holds."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="For the results JSON.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=4096, help="Of the model function.")] = 8,
    resume: Annotated[str | None, typer.Option(metavar="RUN_ID")] = None,
    from_traces: Annotated[
        bool,
        typer.Option(
            "--from-traces",
            help="Draw the cases from sampled traces, by default of the last 7 days, and compare "
            "with the recorded answers. Your function is really called, side effects and all.",
        ),
    ] = False,
    since: options.Since = None,
    until: options.Until = None,
    size: Annotated[int | None, typer.Option(min=1, help="Traces to draw. Default: 200.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the draw. Default: 0.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=GLOB", help="Draw only these. Repeatable.")
    ] = None,
    by_session: Annotated[
        bool, typer.Option("--by-session", help="Count sessions, where user ids are not people.")
    ] = False,
    release: options.Release = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Evaluate a model function on an eval set. The evaluators are those of production."""
    import asyncio

    from shadowscore.scorer.checks.own_code import load
    from shadowscore.workers.offline import datasets
    from shadowscore.workers.offline.evaluating import EvalRequest, run_eval
    from shadowscore.workers.offline.from_traces import draw_of, raise_if_unanswered, request_for
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.wiring import Wiring

    if from_traces == bool(file):
        raise InputError("Give either an eval set's FILE or --from-traces.")
    if not from_traces and (since or until or size or seed is not None or where or by_session):
        raise InputError(
            "--since, --until, --size, --seed, --where and --by-session need --from-traces."
        )
    wiring, given = Wiring.load(config), file and InputFile(file, "eval" if release else None)
    on_dataset = datasets.is_dataset(file)
    datasets.mark_applications_traces(file)
    try:
        model_fn = load(model, Path())[0] if model else None
    except ValueError as error:
        raise InputError(f"--model: {str(error).replace('`use`', 'it')}.") from None
    name = model or "recorded"
    if on_dataset:
        request = EvalRequest(model_fn, name, (), str(file), concurrency, resume, release)
    elif given:
        fields, whole = wiring.settings.fields, "session" in wiring.suite.units
        cases = list(
            given.cases(fields, needs_answer=not model, once_each=True, for_sessions=whole)
        )
        request = EvalRequest(model_fn, name, cases, given.path.name, concurrency, resume, release)
    else:
        start, end = options.time_range(since, until)
        draw = draw_of(start, end, size, seed, where or (), by_session=by_session)
        request = request_for(wiring, draw, model_fn, name, concurrency, resume)
    run, outage = asyncio.run(
        (datasets.run_on_dataset if on_dataset else run_eval)(wiring, request)
    )
    if out:
        _save(run, out)
    if as_json:
        output.emit(run.model_dump(mode="json"))
    else:
        _show(run)
    if outage:
        raise outage
    if given:
        given.raise_if_bad()
    raise_if_unanswered(run)


def _show(run: "Run") -> None:
    from shadowscore.cli.paired_text import show_changes
    from shadowscore.scorer.gate.paired import fairness_notes
    from shadowscore.scorer.gate.run import PASSED

    rows = (
        (
            name,
            one.bounded_text if name == PASSED else one.text,
            None if one.mean is None else f"{one.mean:.3g}",
            one.unscored,
            trust.text if name in run.scores and (trust := run.scores[name].trust) else "",
        )
        for name, one in run.metrics.items()
        if one.scored or one.unscored
    )
    output.table(("score", "passed", "mean", "unscored", ""), rows)
    if run.idle_note:
        output.say(run.idle_note)
    if errors := [item.error for item in run.items if item.error]:
        output.say(f"The model function failed on {counted(len(errors), 'case')}: {errors[0]}")
    if run.draw:
        output.say("\nAgainst the recorded answers, in points of 100:")
        show_changes(run.against_recorded, "recorded", "candidate")
        output.say("\n".join(fairness_notes(run)))


def _save(run: "Run", path: Path) -> None:
    from shadowscore.integrations.files.saving import saved

    with saved(path) as file:
        file.write(run.model_dump_json(indent=1) + "\n")


def gate(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A results file or a run id. Default: the latest."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Default: the ledger's last green run.")
    ] = None,
    new_baseline: Annotated[
        bool, typer.Option("--new-baseline", help="Compare with nothing, as after a new set.")
    ] = False,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the run there if it passes.")
    ] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="For the table.")] = None,
    allow_untrusted: Annotated[bool, typer.Option("--allow-untrusted")] = False,
    allow_self_judging: Annotated[bool, typer.Option("--allow-self-judging")] = False,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Exit 1 if a run is worse than the last green one. So does one with too much unscored."""
    from dataclasses import asdict

    from shadowscore.integrations.files.saving import saved
    from shadowscore.scorer.gate.markdown import markdown as table
    from shadowscore.workers.offline import gating
    from shadowscore.workers.wiring import Wiring

    flags = {"untrusted": allow_untrusted, "self-judging": allow_self_judging}
    allowed = [name for name, is_set in flags.items() if is_set]
    now, decided, objections = gating.gate(
        Wiring.load(config), run, baseline, new_baseline=new_baseline, allowed=allowed
    )
    text = table(decided, objections)
    if markdown:
        with saved(markdown) as file:
            file.write(text)
    if as_json:
        against = decided.baseline.eval_run_id if decided.baseline else None
        ids = {"eval_run_id": now.eval_run_id, "baseline": against}
        found = {"metrics": list(map(asdict, decided.changes)), "notes": decided.notes}
        output.emit({"passed": decided.passed, **ids, **found})
    else:
        output.say(text.rstrip())
    if not decided.passed:
        raise typer.Exit(1)
    if save_baseline:
        _save(now, save_baseline)
