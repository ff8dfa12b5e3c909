"""Which of two answers is better, from recorded verdicts or from the judge."""

import asyncio
from dataclasses import replace

from shadowscore.integrations.files.labelled import PAIR_COLUMNS, pair_row
from shadowscore.ledger.offline import runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.gate import comparison
from shadowscore.scorer.gate.comparison import Comparison
from shadowscore.scorer.judge_model import JudgeUnavailableError
from shadowscore.scorer.judges.pairwise import PROMPT_HASH, Pair, judge_pair
from shadowscore.workers import console, costs
from shadowscore.workers.offline.inputs import InputFile
from shadowscore.workers.offline.offline import in_order
from shadowscore.workers.offline.run_pairs import pair_runs
from shadowscore.workers.wiring import Wiring


def compare(wiring: Wiring, given: InputFile) -> tuple[Comparison, list[Pair], Exception | None]:
    """With the judge's outage, if one left pairs without a verdict."""
    pairs = list(given.rows(PAIR_COLUMNS, lambda row: pair_row(row, wiring.settings.fields)))
    about: dict[str, object] = {"name": given.path.name}
    outage = None
    if (judge := wiring.settings.judge) and not all(pair.verdicts for pair in pairs):
        pairs, outage = asyncio.run(_judged(wiring, pairs))
        about |= {"judge": judge.model, "prompt_hash": PROMPT_HASH}
    elif not any(pair.verdicts for pair in pairs):
        raise InputError("The rows have no `verdict_ab`, and no judge is set. Add a [judge] table.")
    return _stored(wiring, pairs, about), pairs, outage


def compare_runs(wiring: Wiring, a: str, b: str) -> tuple[Comparison, list[Pair], Exception | None]:
    """Score by score, and with a judge also answer against answer. Each is an id or a file."""
    pairs, about = pair_runs(wiring, a, b)
    outage = None
    if (judge := wiring.settings.judge) and pairs:
        pairs, outage = asyncio.run(_judged(wiring, pairs))
        about |= {"judge": judge.model, "prompt_hash": PROMPT_HASH}
    else:
        pairs = [replace(pair, verdicts=None) for pair in pairs]
    return _stored(wiring, pairs, about), pairs, outage


def _stored(wiring: Wiring, pairs: list[Pair], about: dict[str, object]) -> Comparison:
    found = comparison.compare(pairs).model_copy(update=about)
    with wiring.ledger as ledger, ledger.writing() as db:
        runs.add_comparison(db, found)
    return found


async def _judged(wiring: Wiring, pairs: list[Pair]) -> tuple[list[Pair], Exception | None]:
    hide, outages = wiring.suite.redaction.case, []

    async def judged(pair: Pair) -> Pair:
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
        with console.progress() as bars:
            task, done = bars.add_task("Judging", total=len(pairs)), []
            async for pair in in_order(pairs, judged, max(1, wiring.slots // 2)):
                done.append(pair)
                bars.advance(task)
    return done, next(iter(outages), None)
