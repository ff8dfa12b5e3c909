"""An eval run: a model function answers each case, and the production suite judges it."""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from shadowscore.integrations.files.row import column_key
from shadowscore.integrations.reader.plain import fields_of, plain_form
from shadowscore.integrations.reader.session_turns import answered_anew
from shadowscore.integrations.reader.unanswered import before_acting, with_earlier_turns
from shadowscore.ledger.database import Ledger
from shadowscore.ledger.offline import runs
from shadowscore.ledger.offline.drawing import DrawnTrace
from shadowscore.ledger.queue import outbox
from shadowscore.scorer.case import Case
from shadowscore.scorer.gate.golden import REVIEW_KEYS
from shadowscore.scorer.gate.run import RunItem
from shadowscore.scorer.hashing import digest
from shadowscore.scorer.result import ANSWERED_BY_A_MODEL, Result, Status
from shadowscore.scorer.storable import storable_text
from shadowscore.scorer.suite import Findings
from shadowscore.scorer.times import utc_now
from shadowscore.scorer.verdict import verdict_of
from shadowscore.workers.loops import Batcher
from shadowscore.workers.offline.offline import OfflineEvaluator
from shadowscore.workers.scoring.eval_traces import eval_message

ModelFn = Callable[[dict[str, Any]], Any]

_ANSWERED = (
    *("answer_media", "answer", "outcome", "tool_calls", "error", "finish_reason"),
    *("remarks", "ending", "returned"),
)
_MEASURED = ("model", "latency_s", "cost_usd")
_SHOWN = ("id", "name", "question", "history", "system_prompt", "evidence", "allowed", "tags")
_LABELS = ("human", "judge", "label", "golden", *REVIEW_KEYS)


@dataclass(slots=True)
class EvalRun:
    ledger: Ledger
    offline: OfflineEvaluator
    run_id: str
    model_fn: ModelFn | None
    concurrency: int
    traced: bool
    """Whether eval spans go to Phoenix."""
    left_out: Sequence[Result] = ()
    """The results of evaluators that cannot take a row."""
    drawn: Mapping[str, DrawnTrace] = field(default_factory=dict)
    """By id, the cases that come from traces."""

    async def items(
        self, cases: Sequence[Case], earlier: Sequence[RunItem], on_item: Callable[[], object]
    ) -> tuple[RunItem, ...]:
        """Each is stored as it ends. Of `earlier` items, only what failed is done again."""
        known = {item.id: item for item in earlier}
        answering, store = asyncio.Semaphore(self.concurrency), Batcher(self._store, 0.05)
        threads = ThreadPoolExecutor(self.concurrency, "model_fn")

        async def one(position: int, case: Case) -> RunItem:
            item = known.get(case.id)
            if item is None or item.error or item.case is None:
                async with answering:
                    item = await self._answer(case, threads)
            start, outgoing = item, list[outbox.OutboxMessage]()
            if item.error or _needs_judging(item):
                item, outgoing = await self._judged(item)
            if item.recorded and _needs_judging(item.recorded):
                recorded, _ = await self._judged(item.recorded, self.drawn[item.id].results)
                item = item.model_copy(update={"recorded": recorded})
            if item is not start:
                await store.submit((position, item, outgoing))
            on_item()
            return item

        try:
            return tuple(await asyncio.gather(*(one(*pair) for pair in enumerate(cases))))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            await store.flushed()

    async def _answer(self, case: Case, threads: ThreadPoolExecutor) -> RunItem:
        group = case.metadata.get("group")
        item = RunItem(id=case.id, group=None if group is None else str(group), case=case)
        if self.model_fn is None:
            return item.model_copy(update={"latency_s": case.latency_s, "cost_usd": case.cost_usd})
        handed, blank = None, Case(id=case.id)
        if drawn := self.drawn.get(case.id):
            item = drawn.recorded.model_copy(update={"recorded": drawn.recorded})
            handed = case = before_acting(case)
        case = case.model_copy(update={k: getattr(blank, k) for k in (*_ANSWERED, *_MEASURED)})
        # What the reader noted of the recorded answer says nothing of the new one.
        kept = tuple(name for name in case.withheld if name != "answer")
        case = case.model_copy(update={"origins": {}, "doubts": {}, "withheld": kept})
        started, error = time.perf_counter(), None
        try:
            loop = asyncio.get_running_loop()
            reply = await loop.run_in_executor(threads, self.model_fn, _prompt(case))
            reply = await reply if inspect.isawaitable(reply) else reply
            case = _answered(case, reply)
            if handed and item.case:
                case, borrowed = _with_grounds(case, handed, item.case, reply)
                item = item.model_copy(update={"borrowed": borrowed})
            elif item.case and case.evidence != item.case.evidence:
                earlier = before_acting(item.case).model_copy(update={"tool_calls": ()})
                case, _ = _with_grounds(case, earlier, item.case, reply)
            if "session" in {one.target.on for one in self.offline.suite.instruments}:
                case = answered_anew(case, reply if isinstance(reply, dict) else {})
        except (Exception, SystemExit) as raised:
            error = storable_text(f"{type(raised).__name__}: {raised}")
        latency_s = case.latency_s or time.perf_counter() - started
        case = case.model_copy(update={"latency_s": latency_s, "error": error or case.error})
        measured = {"latency_s": latency_s, "cost_usd": case.cost_usd}
        return item.model_copy(update={"case": case, "error": error, **measured})

    async def _judged(
        self, item: RunItem, known: Sequence[Result] = ()
    ) -> tuple[RunItem, list[outbox.OutboxMessage]]:
        assert item.case is not None
        suite, started = self.offline.suite, utc_now()
        if item.error:
            failure = Result(status=Status.ERROR, reason="the model function failed")
            case = suite.redaction.case(item.case)
            found = Findings([result for one in suite.instruments for result in one.stamp(failure)])
        elif known:
            case, found = await self.offline.evaluate_rest(item.case, known)
        else:
            case, found = await self.offline.evaluate(item.case)
        found.results.extend(self.left_out)
        verdict = verdict_of(found.results)
        calls = [call for made in found.calls.values() for call in made]
        costs = [call.cost_usd for call in calls]
        judged = {
            "case": case,
            "error": item.error and case.error,
            "scores": {result.name: result for result in found.results},
            "passed": False if item.error else verdict.passed,
            "flags": verdict.flags,
            "judge_latency_s": sum(call.latency_s for call in calls) if calls else None,
            "judge_cost_usd": sum(filter(None, costs)) if calls and None not in costs else None,
        }
        item = item.model_copy(update=judged)
        if not self.traced or _met_an_outage(item):
            return item, []
        message = eval_message(
            digest(self.run_id, item.id, bool(item.error)),
            case,
            found.results,
            found.calls,
            started_at=started,
            finished_at=utc_now(),
            eval_run_id=self.run_id,
        )
        return item, [message]

    async def _store(
        self, done: Sequence[tuple[int, RunItem, list[outbox.OutboxMessage]]]
    ) -> list[None]:
        def write(db: Connection) -> None:
            runs.save_items(db, self.run_id, [(position, item) for position, item, _ in done])
            outbox.add(
                db, [outgoing_message for _, _, outgoing in done for outgoing_message in outgoing]
            )

        await self.ledger.write(write)
        return [None] * len(done)


def _needs_judging(item: RunItem) -> bool:
    return not item.scores or _met_an_outage(item)


def _met_an_outage(item: RunItem) -> bool:
    return not item.error and any(
        one.role in ANSWERED_BY_A_MODEL
        and one.status in (Status.ERROR, Status.SKIPPED)
        and not one.provenance
        for one in item.scores.values()
    )


def _prompt(case: Case) -> dict[str, Any]:
    """What the model may see: no recorded answer, reference, expected outcome or label."""
    row = plain_form(case)
    metadata = {key: value for key, value in row["metadata"].items() if key not in _LABELS}
    return {key: row[key] for key in _SHOWN} | {"metadata": metadata}


def _with_grounds(answered: Case, handed: Case, recorded: Case, reply: object) -> tuple[Case, bool]:
    """The case with what its answer is checked against, and whether that is the recorded turn's.

    A function that keeps quiet about its tools would else fail for facts that it did look up.
    """
    told = reply.items() if isinstance(reply, dict) else ()
    keys = {column_key(key) for key, value in told if value is not None}
    if keys & {"evidence", "toolcalls", "calls", "messages"}:
        has_documents = "evidence" in keys
        own = {"evidence": fields_of(dict(told))["evidence"]}
        answered = answered.model_copy(update=own)
        return with_earlier_turns(answered, handed, has_own_documents=has_documents), False
    grounds = {"evidence": recorded.evidence, "tool_calls": recorded.tool_calls}
    is_withheld = (handed.evidence, handed.tool_calls) != (recorded.evidence, recorded.tool_calls)
    return answered.model_copy(update=grounds), is_withheld


def _answered(case: Case, reply: object) -> Case:
    if not isinstance(reply, str | dict):
        raise TypeError(f"return text or a dict with `answer`, not {type(reply).__name__}")
    fields = fields_of({"answer": reply} if isinstance(reply, str) else reply)
    if not fields.keys() & {"answer", "outcome"} and reply != "":
        raise ValueError("the returned dict needs `answer`, `messages` or `outcome`")
    update = {key: fields[key] for key in (*_ANSWERED, *_MEASURED) if key in fields}
    update |= {"answer": reply} if reply == "" else {}
    update |= {"evidence": fields["evidence"]} if fields["evidence"] else {}
    return case.model_copy(update=update | {"metadata": case.metadata | fields["metadata"]})
