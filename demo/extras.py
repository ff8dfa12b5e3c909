"""What the demo adds to its traffic: reviewers, a gated release, a judge, and Langfuse."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta
from random import Random
from typing import Any

from sqlalchemy import Connection

from shadowscore.demo import assistant
from shadowscore.demo import traffic as generated
from shadowscore.demo.settings import CHECKS
from shadowscore.demo.traffic import DemoTraffic
from shadowscore.demo.view import DemoView
from shadowscore.integrations.langfuse.connector import langfuse_access
from shadowscore.ledger.offline import runs
from shadowscore.ledger.queue import traces
from shadowscore.ledger.review import labels, review
from shadowscore.ledger.scores import results
from shadowscore.scorer.case import Case
from shadowscore.scorer.errors import ServiceError
from shadowscore.scorer.gate.decision import decide
from shadowscore.scorer.hashing import uniform
from shadowscore.scorer.tally import Tally
from shadowscore.scorer.times import utc_now
from shadowscore.workers import console, once
from shadowscore.workers.offline.evaluating import EvalRequest, run_eval
from shadowscore.workers.settings import parse_settings
from shadowscore.workers.wiring import Wiring

_ANSWERED, _SECOND_OPINIONS = 0.92, 3
_LOOKS, _LOOK_EVERY_S = 30, 4
_EVAL_CASES, _LANGFUSE_TRACES = 120, 20


def simulate_reviewers(db: Connection, traffic: DemoTraffic) -> None:
    """One knows the generator's truth and answers most audit draws. A second one dissents."""
    dissents = 0
    for item in review.open_items(db):
        trace_id, key = item.trace.trace_id, item.trace.key
        if item.audit and uniform("simulated", trace_id) < _ANSWERED:
            is_session = item.trace.unit == "session"
            fault = (traffic.is_bad_session if is_session else traffic.is_bad)(trace_id)
            opinions = {"simulated reviewer": "fail" if fault else "pass"}
            if fault and dissents < _SECOND_OPINIONS:
                dissents += 1
                opinions["second simulated reviewer"] = "pass"
            for name, answer in opinions.items():
                given = (key, name, {"overall": answer})
                comment = fault if answer == "fail" else None
                labels.add(db, *given, origin="demo", blind=True, comment=comment, simulated=True)


def judged(wiring: Wiring) -> dict[str, Tally]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    with wiring.ledger.reading() as db:
        for _, result in results.stream(db, utc_now() - timedelta(days=1)):
            if result.role == "judge":
                tallies[result.name].add(Tally.of(result))
    return tallies


async def gate_the_release(wiring: Callable[[], Wiring]) -> None:
    """Both releases answer the same questions offline, and the gate compares them."""

    def play(case_id: str, regressed: bool) -> assistant.DemoTurn:
        careless = assistant.Carelessness(of_figures=regressed)
        return next(assistant.converse([assistant.Step.PROCEDURE], Random(case_id), careless))

    ids = [f"procedure-{number}" for number in range(_EVAL_CASES)]
    cases = [Case(id=one, question=play(one, False).question) for one in ids]
    baseline = None
    for release in (generated.OLD_RELEASE, generated.NEW_RELEASE):

        def answer(case: dict[str, Any], release: str = release) -> dict[str, Any]:
            turn = play(case["id"], release == generated.NEW_RELEASE)
            return {"answer": turn.answer, "evidence": [one.model_dump() for one in turn.passages]}

        this = wiring()
        request = EvalRequest(
            answer, f"release {release}", cases, "generated questions", quiet=True
        )
        run, _ = await run_eval(this, request)
        decision = decide(run, baseline, this.settings.gate)
        with this.ledger.writing() as db:
            runs.record_gate(db, decision)
        baseline = run
    problems = "; ".join(f"{one.name} {one.problem}" for one in decision.changes if one.problem)
    console.note(
        f"Offline, the gate {'passes' if decision.passed else 'stops'} {release}. {problems}"
    )


async def through_langfuse(
    traffic: DemoTraffic, judge: str, env: Mapping[str, str], view: DemoView
) -> None:
    from shadowscore.demo.langfuse import ENVIRONMENT, send_to_langfuse

    console.note(
        f"Sending {_LANGFUSE_TRACES} traces to Langfuse, in the environment {ENVIRONMENT}."
    )
    since = utc_now() - timedelta(minutes=10)
    sent = await asyncio.to_thread(
        send_to_langfuse, traffic, _LANGFUSE_TRACES, *langfuse_access(env)
    )
    everything = f'rate = 1\nenvironments = ["{ENVIRONMENT}"]'
    settings = CHECKS.replace("rate = 0.05", everything) + judge
    settings += '\n[source]\nsettle = "0s"\n\n[review]\ndaily_capacity = 0\n'
    async with Wiring(parse_settings(settings), env).running() as wiring:
        await _wait_for(wiring, sent)
        left = await once.once(wiring, since, None)
        scored = await wiring.ledger.read(traces.find, sent[-1])
        view.in_langfuse(wiring, left, scored.link if scored else None)
        if await once.has_failed(wiring, left):
            raise ServiceError("Not every score has reached Langfuse.")


async def _wait_for(wiring: Wiring, trace_ids: list[str]) -> None:
    """Langfuse takes some seconds to show what it has accepted. A root is sent last."""
    for _ in range(_LOOKS):
        found = await wiring.source.fetch(trace_ids, since=None)
        whole = sum(any(span.is_root for span in trace.spans) for trace in found.values())
        if whole == len(trace_ids):
            return
        await asyncio.sleep(_LOOK_EVERY_S)
    raise ServiceError(
        f"Langfuse shows only {whole} of the {len(trace_ids)} traces that were sent. "
        "Check the project's usage limit and its ingestion worker."
    )
