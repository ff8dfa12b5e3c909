"""Pairing the cases of two eval runs."""

from pathlib import Path

from sqlalchemy import Connection

from shadowscore.integrations.files.run_file import read_run
from shadowscore.ledger import erasures
from shadowscore.ledger.offline import runs
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evidence import all_evidence
from shadowscore.scorer.gate.paired import ItemPair, common_cases, compare_scores
from shadowscore.scorer.gate.run import Run
from shadowscore.scorer.judges.pairwise import Pair
from shadowscore.scorer.wording import counted
from shadowscore.workers.wiring import Wiring

_RECORDED = "recorded"


def pair_runs(wiring: Wiring, first: str, second: str) -> tuple[list[Pair], dict[str, object]]:
    """The answers for a judge to compare, and the fields of the Comparison that need none."""
    with wiring.ledger.reading() as db:
        a, b = _load(db, first, second), _load(db, second, first)
        both = common_cases(a, b)
        # A run file may still hold what has been erased from the ledger.
        drawn = [[i.case] for pair in both for i in pair if i.case and (a.draw or b.draw)]
        erased = erasures.among(db, drawn)
    if not both:
        raise InputError("The two runs have no case in common. Run both on one eval set or draw.")
    scores, notes = compare_scores(a, b, both)
    pairs = [pair for one in both if one[1].id not in erased and (pair := _answers(one, a, b))]
    if wiring.settings.judge is None:
        notes.append("With a [judge], the answers would also be compared side by side.")
    elif unjudged := len(both) - len(pairs):
        notes.append(
            f"Not judged side by side, for want of an answer: {counted(unjudged, 'pair')}."
        )
    return pairs, {
        "name": f"A: {a.name} ({a.eval_run_id}), B: {b.name} ({b.eval_run_id})",
        "runs": (a.eval_run_id, b.eval_run_id),
        "scores": scores,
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
