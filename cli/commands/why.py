"""`why`: what became of one trace."""

from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import ShadowscoreError

if TYPE_CHECKING:
    from shadowscore.ledger.queue.why import SourceAnswer
    from shadowscore.workers.wiring import Wiring


def register(app: typer.Typer) -> None:
    app.command()(why)


def why(
    given: Annotated[
        str,
        typer.Argument(
            metavar="ID|URL",
            help="A trace's or session's id, or its URL in Langfuse, Phoenix or the dashboard.",
        ),
    ],
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Say what became of one trace or session, and the reason."""
    import asyncio

    from shadowscore.cli.results import result_keys, show_results
    from shadowscore.ledger.queue.why import look_up
    from shadowscore.workers.wiring import Wiring

    wiring = Wiring.load(config)
    # With settings on which nothing can run, any reason but that one would mislead.
    _ = wiring.suite
    with wiring.ledger.reading() as db:
        answer = look_up(db, given, lambda trace_id: asyncio.run(_ask_source(wiring, trace_id)))
    record = answer.record
    if as_json:
        output.emit(
            {
                "trace_id": answer.trace_id,
                "unit": record.unit if record else None,
                "fate": answer.fate,
                "reason": answer.reason,
                "notes": answer.notes,
                "similar_ids": answer.similar,
                "link": record and record.link,
                "eval_link": record and record.eval_link,
                "passed": answer.verdict.passed,
                "flags": answer.verdict.flags,
                "scores": {result.name: result_keys(result) for result in answer.results},
            }
        )
        return
    for line in (answer.reason, *answer.notes):
        output.say(line)
    if answer.similar:
        output.say(f"Did you mean {' or '.join(answer.similar)}?")
    if answer.results:
        output.say()
        show_results(answer.results)


async def _ask_source(wiring: "Wiring", trace_id: str) -> "SourceAnswer | None":
    """Only the source knows the time, name and tags of a trace that was not sampled."""
    from shadowscore.integrations.reader.cases import head_of
    from shadowscore.ledger.queue.why import SourceAnswer

    try:
        async with wiring.connected():
            found = await wiring.connector.find(trace_id)
    except ShadowscoreError as error:
        output.note(f"The source could not be asked, so this rests on the id alone. {error}")
        return None
    return SourceAnswer(wiring.source_name, head_of(found) if found else None)
