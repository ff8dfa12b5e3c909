"""A source's dataset as an eval set, and a run on it as an experiment there."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from os import environ
from pathlib import Path

from shadowscore.integrations.datasets import Dataset, Datasets
from shadowscore.integrations.files.golden import is_quarantined
from shadowscore.integrations.files.traces import plain_trace
from shadowscore.integrations.reader.cases import read_case
from shadowscore.integrations.reader.dataset_items import row_of
from shadowscore.integrations.reader.session_turns import read_turn
from shadowscore.integrations.reader.settings import Fields
from shadowscore.ledger.offline import runs
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError, ServiceError
from shadowscore.scorer.gate.run import Run
from shadowscore.scorer.sampling import EXPERIMENT_ENVIRONMENT
from shadowscore.scorer.wording import counted
from shadowscore.workers import console
from shadowscore.workers.offline.evaluating import EvalRequest, run_eval
from shadowscore.workers.wiring import Wiring

PREFIX = "dataset:"
_MOST_NAMED = 10


@dataclass(frozen=True, slots=True)
class DatasetCases:
    dataset: Dataset
    cases: Sequence[Case]
    item_ids: Mapping[str, str]
    """By case id."""


@asynccontextmanager
async def connected(wiring: Wiring) -> AsyncIterator[Datasets]:
    """On a connection of its own, since a closed one cannot be opened again."""
    own = Wiring(wiring.settings, wiring.env)
    async with own.connected():
        if (datasets := own.connector.datasets()) is None:
            raise InputError(
                f"A source of the kind {own.settings.source.kind} has no datasets. They need "
                'kind = "langfuse" under [source]; otherwise use the set as a file.'
            )
        with own.ledger:
            yield datasets


def is_dataset(eval_set: object) -> bool:
    return isinstance(eval_set, str | Path) and str(eval_set).startswith(PREFIX)


def mark_applications_traces(eval_set: object) -> None:
    """Before it is imported: its own traces of a run on a dataset are not production traffic."""
    if is_dataset(eval_set):
        environ["LANGFUSE_TRACING_ENVIRONMENT"] = EXPERIMENT_ENVIRONMENT


async def run_on_dataset(wiring: Wiring, request: EvalRequest) -> tuple[Run, ServiceError | None]:
    """As `run_eval`, on the cases of the dataset that `set_name` names."""
    if request.release:
        raise InputError("A dataset has no quarantined rows. For a release, use the set's file.")
    name = request.set_name.removeprefix(PREFIX)
    given = await _read(wiring, name, needs_answer=request.model_fn is None)
    run, outage = await run_eval(wiring, replace(request, cases=given.cases))
    return (run if outage else await _publish(wiring, given, run)), outage


async def _read(wiring: Wiring, name: str, *, needs_answer: bool) -> DatasetCases:
    async with connected(wiring) as datasets:
        if (dataset := await datasets.read(name)) is None:
            known = ", ".join(map(repr, (await datasets.names())[:_MOST_NAMED])) or "none"
            raise InputError(f"The project has no dataset {name[:100]!r}. It has {known}.")
    read = read_turn if "session" in wiring.suite.units else read_case
    cases, item_ids = [], {}
    for item in sorted(dataset.items.values(), key=lambda item: item.id):
        try:
            row = row_of(item, dataset.id)
            # [fields] describes the application's traces, and not a dataset's items.
            case = read(plain_trace(row, Counter()), Fields())
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Item {item.id[:100]!r} of {dataset.link}: {error}. Mend or archive it."
            ) from None
        if not is_quarantined(row):
            cases.append(case)
            item_ids[case.id] = item.id
    if not cases:
        raise InputError(f"The dataset {name!r} has no active item.")
    unanswered = sum(case.answer is None and case.outcome is None for case in cases)
    if needs_answer and unanswered:
        raise InputError(
            f"The dataset {name!r} has {counted(unanswered, 'item')} without a recorded answer. "
            "Name the function that answers them, with --model FILE.py:FUNCTION."
        )
    return DatasetCases(dataset, cases, item_ids)


async def _publish(wiring: Wiring, given: DatasetCases, run: Run) -> Run:
    """The source being down or slow does not fail a run, which the ledger already holds."""
    again = f"To send what is missing, run the same command with --resume {run.eval_run_id}."
    try:
        async with connected(wiring) as datasets:
            experiment = await datasets.publish(given.dataset, run, given.item_ids)
    except ServiceError as error:
        console.note(f"Warning: the experiment was not published. {error} {again}")
        return run
    console.note(
        f"Experiment: {experiment.items_read_back:,} of {counted(len(run.items), 'item')} read "
        f"back with their scores. {experiment.link}"
    )
    if not experiment.confirmed:
        console.note(f"Warning: part of the experiment is accepted but not readable yet. {again}")
    run = run.model_copy(update={"experiment": experiment})
    # The run has closed its own.
    with Wiring(wiring.settings, wiring.env).ledger as ledger:
        await ledger.write(runs.save, run)
    return run
