"""Eval runs from Python."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from shadowscore.integrations.files.golden import is_quarantined
from shadowscore.integrations.files.traces import plain_trace
from shadowscore.integrations.reader.cases import read_case
from shadowscore.integrations.reader.session_turns import read_turn
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate.draw import Draw
from shadowscore.scorer.own_evaluator import is_code, name_of
from shadowscore.workers.offline.datasets import is_dataset, run_on_dataset
from shadowscore.workers.offline.eval_run import ModelFn
from shadowscore.workers.offline.evaluating import EvalRequest, run_eval
from shadowscore.workers.offline.from_traces import draw_of, request_for
from shadowscore.workers.offline.inputs import InputFile
from shadowscore.workers.wiring import Wiring

EvalSet = str | PathLike[str] | Iterable[Mapping[str, Any] | Case]
Evaluators = Mapping[str, Any] | Iterable[Any]


async def evaluate_async(
    model_fn: ModelFn | None,
    eval_set: EvalSet | None = None,
    *,
    config: str | PathLike[str] | None = None,
    concurrency: int = 8,
    resume: str | None = None,
    release: bool = False,
    evaluators: Evaluators | None = None,
    from_traces: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Have `model_fn` answer each case, evaluate the answers, and give the results as JSON.

    `model_fn`, sync or async, takes a case as a dict and returns the answer as text or as a dict
    in the plain trace form. None evaluates the answers that the set holds. `eval_set` is a trace
    file, its rows, or "dataset:NAME" for a dataset in Langfuse.
    `resume` is the `eval_run_id` of a run that stopped.

    `evaluators` are listed beside those of the settings: functions, classes or instances, or a
    dict of them by name, in which a value may also be an [evaluators.NAME] table.

    `from_traces`, in place of `eval_set`, draws the cases from sampled traces. It may hold `since`
    and `until` (datetimes), `size`, `seed`, `where` (a list of KEY=GLOB) and `by_session`.
    `model_fn` is really called on those users' questions, side effects and all.
    """
    if (eval_set is None) == (from_traces is None):
        raise InputError("Give either an eval set or from_traces, such as {'size': 200}.")
    if concurrency < 1:
        raise InputError("concurrency must be at least 1.")
    wiring = Wiring.load(Path(config) if config else None)
    if evaluators is not None:
        tables = wiring.settings.evaluators | _tables(evaluators)
        wiring = Wiring(wiring.settings.model_copy(update={"evaluators": tables}), wiring.env)
    name = getattr(model_fn, "__name__", type(model_fn).__name__) if model_fn else "recorded"
    if eval_set is None:
        request = request_for(wiring, _draw(from_traces or {}), model_fn, name, concurrency, resume)
        return await _results(wiring, request)
    if is_dataset(eval_set):
        request = EvalRequest(model_fn, name, (), str(eval_set), concurrency, resume, release)
        return await _results(wiring, request, on_dataset=True)
    if isinstance(eval_set, str | PathLike):
        given = InputFile(Path(eval_set), "eval" if release else None)
        fields, whole = wiring.settings.fields, "session" in wiring.suite.units
        cases = list(given.cases(fields, needs_answer=model_fn is None, for_sessions=whole))
        set_name = given.path.name
        if given.bad:
            raise InputError(f"{given.path} has rows that cannot be read. Mend or remove them.")
    elif release:
        raise InputError(
            "release=True needs the golden set's path, beside which its use is logged."
        )
    else:
        cases, set_name = _cases(eval_set, wiring), "(rows)"
    request = EvalRequest(model_fn, name, cases, set_name, concurrency, resume, release)
    return await _results(wiring, request)


def _draw(given: Mapping[str, Any]) -> Draw:
    try:
        return validate_call(draw_of)(**given)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        raise InputError(f"from_traces: `{fault['loc'][0]}`: {fault['msg']}.") from None


async def _results(
    wiring: Wiring, request: EvalRequest, *, on_dataset: bool = False
) -> dict[str, Any]:
    run, outage = await (run_on_dataset if on_dataset else run_eval)(wiring, request)
    if outage:
        raise outage
    return run.model_dump(mode="json")


def evaluate(
    model_fn: ModelFn | None,
    eval_set: EvalSet | None = None,
    *,
    config: str | PathLike[str] | None = None,
    concurrency: int = 8,
    resume: str | None = None,
    release: bool = False,
    evaluators: Evaluators | None = None,
    from_traces: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`evaluate_async`, for code that does not await. It also works in a notebook."""
    job = evaluate_async(
        model_fn,
        eval_set,
        config=config,
        concurrency=concurrency,
        resume=resume,
        release=release,
        evaluators=evaluators,
        from_traces=from_traces,
    )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, job).result()
    return asyncio.run(job)


def _tables(evaluators: Evaluators) -> dict[str, dict[str, Any]]:
    if isinstance(evaluators, Mapping):
        named = list(evaluators.items())
    else:
        is_one = is_code(evaluators) or not isinstance(evaluators, Iterable)
        named = [(name_of(one), one) for one in ([evaluators] if is_one else evaluators)]
        if len(dict(named)) < len(named) or not all(is_code(one) for _, one in named):
            raise InputError(
                "A list of evaluators must hold functions, classes or instances with different "
                'names. Otherwise give a dict by name, such as {"polite": polite, "leaks": {}}.'
            )
    tables = {}
    for name, one in named:
        if not (is_code(one) or isinstance(one, Mapping)):
            raise InputError(f"The evaluator {name!r} must be code or a table of settings.")
        table = dict(one) if isinstance(one, Mapping) else {"use": one}
        tables[str(name)] = ({"kind": "python"} if "use" in table else {}) | table
    return tables


def _cases(rows: Iterable[Mapping[str, Any] | Case], wiring: Wiring) -> list[Case]:
    cases, unnamed = [], Counter[str]()
    read = read_turn if "session" in wiring.suite.units else read_case
    for number, row in enumerate(rows, 1):
        try:
            if isinstance(row, Case):
                cases.append(row.model_copy(update={"id": row.id or f"row {number}"}))
            elif not is_quarantined(row := dict(row)):
                cases.append(read(plain_trace(row, unnamed), wiring.settings.fields))
        except (ValueError, TypeError) as error:
            raise InputError(f"Row {number} of the eval set: {error}.") from None
    if not cases:
        raise InputError("The eval set is empty.")
    return cases
