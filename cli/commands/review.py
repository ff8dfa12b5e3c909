"""`review`: the queue, and the ways in which labels come in."""

from typing import TYPE_CHECKING, Annotated

import typer

from shadowscore.cli import options, output
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.wording import counted

if TYPE_CHECKING:
    from sqlalchemy import Connection

group = typer.Typer(rich_markup_mode=None)
TraceId = Annotated[str, typer.Argument(metavar="TRACE_ID")]
Answer = Annotated[str, typer.Argument(metavar="LABEL", help="Such as pass, fail or 4.")]
Name = Annotated[str, typer.Option(metavar="SCORE", help="The score that the label is about.")]
Comment = Annotated[str | None, typer.Option()]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="The most items.")]


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="review")


@group.callback(invoke_without_command=True)
def review(
    context: typer.Context,
    limit: Limit = 20,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show what waits for review, the next item first."""
    if context.invoked_subcommand:
        options.use_config(config)
        return
    from shadowscore.ledger.review import disputes as disputed
    from shadowscore.ledger.review import review as queue
    from shadowscore.workers.wiring import Wiring

    wiring = Wiring.load(config)
    each = wiring.settings.review.reviewers_per_item
    with wiring.ledger as ledger, ledger.reading() as db:
        items = queue.open_items(db, reviewers_per_item=each, limit=limit)
        waiting, disputes = queue.count_open(db, reviewers_per_item=each), disputed.waiting(db)
        expired = queue.count_expired(db)
    if as_json:
        for item in items:
            why = {"audit": item.audit, "priority": item.priority, "reasons": item.reasons}
            output.emit({"trace_id": item.trace.trace_id, **why, "reviewers": item.reviewers})
    elif items:
        rows = [
            (item.trace.trace_id, ", ".join((*["audit"] * item.audit, *item.reasons)))
            for item in items
        ]
        output.table(("trace", "reasons"), rows)
    output.note(f"Waiting for review: {waiting:,}. Waiting for adjudication: {len(disputes):,}.")
    for dispute in disputes[:limit]:
        given = ", ".join(f"{one.reviewer}: {one.answer.text}" for one in dispute.labels)
        output.note(f"  {dispute.trace.trace_id} {dispute.name} ({given})")
    if expired:
        output.note(f"Expired unreviewed: {expired:,}. Retention or `erase` removed their text.")


@group.command("export")
def export_sheet(
    file: options.File,
    limit: Limit = 100,
    by: Annotated[str | None, typer.Option(help="Leave out what this reviewer has done.")] = None,
    config: options.Config = None,
) -> None:
    """Write the next items to a CSV file. It holds no verdicts or reasons."""
    from shadowscore.workers.review.sheets import write_sheet
    from shadowscore.workers.wiring import Wiring

    if file.exists():
        raise InputError(f"{file} exists, and may hold labels. Choose another name.")
    count = write_sheet(Wiring.load(config), file, limit, by)
    output.say(
        f"Wrote {counted(count, 'item')}. Put pass, fail or uncertain under `overall`, "
        f"then run `shadowscore review import {file}`."
    )


@group.command("import")
def import_sheet(
    file: options.File,
    by: Annotated[str | None, typer.Option(help="The reviewer of rows that name none.")] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Read labels from a filled-in sheet. Reading it twice changes nothing."""
    from shadowscore.workers.offline.inputs import InputFile
    from shadowscore.workers.review.sheets import read_sheet
    from shadowscore.workers.wiring import Wiring

    given = InputFile(file)
    _say_stored(read_sheet(Wiring.load(config), given, by), as_json)
    given.raise_if_bad()


@group.command()
def label(
    trace_id: TraceId,
    answer: Answer,
    name: Name = "overall",
    by: options.Person = None,
    comment: Comment = None,
    corrected_output: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The answer that should have been given.")
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Give your own label. It never replaces another reviewer's."""
    from shadowscore.ledger.review import labels
    from shadowscore.workers.wiring import Wiring

    with Wiring.load(config).ledger as ledger, ledger.writing() as db:
        given = (_key(db, trace_id), options.person(by), {name: answer})
        new = labels.add(
            db, *given, origin="command", blind=False, comment=comment, correction=corrected_output
        )
        score, read = labels.read(labels.scales(db), name, answer)
    if read.value is None and read.passed is not None:
        output.note(
            f"{score} is graded, and `calibrate` compares grades, so it cannot use a bare "
            f"{read.label}. Give the grade as a number for that."
        )
    _say_stored(len(new), as_json)


@group.command()
def retract(
    trace_id: TraceId,
    name: Annotated[
        str | None, typer.Option(metavar="SCORE", help="Only your label on this score.")
    ] = None,
    by: options.Person = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Take back your labels and adjudications on a case. They stay in its history."""
    from shadowscore.ledger.review import amending
    from shadowscore.scorer.review.answers import label_name
    from shadowscore.workers.wiring import Wiring

    person, score = options.person(by), name and label_name(name)
    with Wiring.load(config).ledger as ledger, ledger.writing() as db:
        rows = amending.retract(db, _key(db, trace_id), person, score, origin="command")
    if not rows:
        raise InputError(
            f"{person} has no such label to take back. "
            "A label that was made in Langfuse or Phoenix is deleted there."
        )
    taken = len({(one.name, one.adjudication) for one in rows})
    if as_json:
        output.emit({"retracted": taken})
    else:
        output.say(f"Took back {counted(taken, 'label')}.")


@group.command()
def adjudicate(
    trace_id: TraceId,
    answer: Answer,
    name: Name = "overall",
    by: options.Person = None,
    comment: Comment = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Decide a label on which reviewers disagree. Theirs stay as they were given."""
    from shadowscore.ledger.queue import traces
    from shadowscore.ledger.review import disputes, labels
    from shadowscore.scorer.review.labels import is_party
    from shadowscore.workers.wiring import Wiring

    with Wiring.load(config).ledger as ledger, ledger.writing() as db:
        trace, (score, _) = traces.known(db, trace_id), labels.read(labels.scales(db), name, answer)
        dispute, person = disputes.about(db, trace, score), options.person(by)
        earlier = dispute.decision
        new = disputes.adjudicate(
            db,
            trace,
            score,
            answer,
            reviewer=person,
            origin="command",
            comment=comment,
            replaces=earlier.key if earlier else None,
        )
    if new and earlier:
        output.note(
            f"This overrules {earlier.reviewer}, who had adjudicated {score} as "
            f"{earlier.answer.text}. `shadowscore review retract` with the same trace and --by "
            "takes back your labels on it, and restores that decision."
        )
    if new and is_party(person, dispute.labels):
        output.note("One of the disputed labels is yours. The case shows that a party decided it.")
    _say_stored(len(new), as_json)


@group.command()
def sync(config: options.Config = None, as_json: options.Json = False) -> None:
    """Fetch labels and their edits from Langfuse and Phoenix now."""
    from shadowscore.scorer.times import utc_now
    from shadowscore.workers import service
    from shadowscore.workers.wiring import Wiring

    async def pull(wiring: Wiring) -> None:
        _say_stored(await wiring.labels.pull(utc_now(), whole=True), as_json)

    service.start(Wiring.load(config), pull)


def _key(db: "Connection", trace_id: str) -> int:
    from shadowscore.ledger.queue import traces

    return traces.known(db, trace_id).key


def _say_stored(new: int, as_json: bool) -> None:
    if as_json:
        output.emit({"labels": new})
    else:
        output.say(f"Stored {counted(new, 'new or changed label')}.")
