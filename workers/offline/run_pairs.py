"""Pairing the cases of two eval runs."""

from pathlib import Path

from sqlalchemy import Connection

from shadowscore.integrations.files.run_file import read_run
from shadowscore.ledger import erasures
from shadowscore.ledger.offline import runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evidence import all_evidence
from shadowscore.scorer.gate.paired import ItemPair, paired_changes
from shadowscore.scorer.gate.run import Run, RunItem
from shadowscore.scorer.judges.pairwise import Pair
from shadowscore.scorer.wording import counted
from shadowscore.workers.wiring import Wiring

_RECORDED = "recorded"


def pair_runs(wiring: Wiring, first: str, second: str) -> tuple[list[Pair], dict[str, object]]:
    """The answers for a judge to compare, and the fields of the Comparison that need none."""
    with wiring.ledger.reading() as db:
        a, b = _load(db, first, second), _load(db, second, first)
        before = {item.id: item for item in a.items}
        both = [(before[i.id], i) for i in b.items if i.id in before and _is_same(before[i.id], i)]
        # A run file may still hold what has been erased from the ledger.
        drawn = [[i.case] for pair in both for i in pair if i.case and (a.draw or b.draw)]
        erased = erasures.among(db, drawn)
    if not both:
        raise InputError("The two runs have no case in common. Run both on one eval set or draw.")
    same = {
        name: score
        for name, score in b.scores.items()
        if name in a.scores and a.scores[name].instrument == score.instrument
    }
    differing = sorted((a.scores.keys() | b.scores.keys()) - same.keys())
    pairs = [pair for one in both if one[1].id not in erased and (pair := _answers(one, a, b))]
    notes = []
    if alone := len(a.items) + len(b.items) - 2 * len(both):
        notes.append(f"Left out, as only one run has them: {counted(alone, 'case')}.")
    if differing:
        notes.append(f"Left out, as the runs' evaluators differ: passed, {', '.join(differing)}.")
    notes += [
        f"The judge's {name} is {score.trust.text}."
        for name, score in same.items()
        if score.trust and score.trust.standing != "trusted"
    ]
    if wiring.settings.judge is None:
        notes.append("With a [judge], the answers would also be compared side by side.")
    elif unjudged := len(both) - len(pairs):
        notes.append(
            f"Not judged side by side, for want of an answer: {counted(unjudged, 'pair')}."
        )
    return pairs, {
        "name": f"A: {a.name} ({a.eval_run_id}), B: {b.name} ({b.eval_run_id})",
        "runs": (a.eval_run_id, b.eval_run_id),
        "scores": paired_changes(both, same, with_verdicts=not differing),
        "notes": tuple(notes),
    }


def _load(db: Connection, given: str, other: str) -> Run:
    source = other if given == _RECORDED else given
    run = runs.get(db, source) or read_run(Path(source))
    if run.finished_at is None:
        raise InputError(f"Run {run.eval_run_id} is unfinished. Go on with `eval --resume`.")
    if given != _RECORDED:
        return run
    if run.draw is None:
        raise InputError("`recorded` can only be compared with a run of `eval --from-traces`.")
    items = tuple(item.recorded for item in run.items if item.recorded)
    return run.model_copy(update={"name": _RECORDED, "items": items})


def _is_same(one: RunItem, other: RunItem) -> bool:
    """Two sets may use one id for different questions."""
    return not (one.case and other.case) or one.case.question == other.case.question


def _answers(items: ItemPair, a: Run, b: Run) -> Pair | None:
    """The judge gets both sides' evidence, since each may have looked up something else."""
    first, second = (item.case for item in items)
    if not (first and second) or first.answer is None or second.answer is None:
        return None
    passages = {one.text: one for case in (first, second) for one in all_evidence(case)}
    # In an order and under ids that do not tell whose they are.
    evidence = tuple(
        passages[text].model_copy(update={"id": str(at)})
        for at, text in enumerate(sorted(passages), 1)
    )
    is_shared = all_evidence(first) == all_evidence(second)
    case = (
        second if is_shared else second.model_copy(update={"evidence": evidence, "tool_calls": ()})
    )
    return Pair(
        case=case,
        answer_a=first.answer,
        answer_b=second.answer,
        model_a=first.model or a.name,
        model_b=second.model or b.name,
        group=items[1].group,
        verdicts=("tie", "tie") if first.answer == second.answer else None,
    )
