"""Holding [[alerts.floors]] against the rest of the settings, and saying what each watches."""

from dataclasses import dataclass

from shadowscore.scorer.drift.wording import segment_text, value_text
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import UNBOUNDED, Scale
from shadowscore.scorer.feedback import FEEDBACK_PREFIX, FeedbackSeries, kind_of
from shadowscore.scorer.floors.settings import Floor
from shadowscore.scorer.own_evaluator import OwnEvaluator
from shadowscore.scorer.suite import EvaluatorSuite
from shadowscore.scorer.tally import ALL_TRAFFIC
from shadowscore.scorer.verdict import PASSED_BY_UNIT, UNFLAGGED_BY_UNIT
from shadowscore.workers.settings import Settings
from shadowscore.workers.validation import nearest


@dataclass(frozen=True, slots=True)
class WatchedScore:
    scale: Scale
    lowest_chance: float
    """Of the rates at which it is evaluated. 0 if no rate covers it."""
    evaluator: str | None = None
    min_per_day: int | None = None
    """The least, where some traffic is sampled by that alone, at a chance that its volume sets."""


def scores_of_floors(settings: Settings, suite: EvaluatorSuite) -> dict[str, WatchedScore]:
    """Raises InputError for a floor that could never work."""
    known, found = _scores(settings, suite), {}
    for position, floor in enumerate(settings.alerts.floors):
        score = known.get(floor.score) or _undeclared(floor.score, settings, suite)
        where = f"{settings.file}: `alerts.floors.{position}"
        if score is None:
            names = [name for name, one in known.items() if one.scale.ordered]
            advice = nearest(floor.score, names) or f" The scores are: {', '.join(names)}."
            raise InputError(f"{where}.score`: there is no score `{floor.score}`.{advice}")
        if problem := _problem(floor, score.scale, settings):
            raise InputError(f"{where}.{problem[0]}`: {problem[1]}.")
        found[floor.score] = score
    return found


def described(floor: Floor, score: WatchedScore) -> str:
    """For `doctor`."""
    if floor.allows_no_failure:
        when = "on its first failure"
    else:
        when = f"once it is clearly under {value_text(floor.at_least, score.scale)}"
    said = f"{floor.score} in {segment_text(floor.segment)} pages {when}"
    table = f"[evaluators.{score.evaluator}]" if score.evaluator else "[sampling]"
    if score.min_per_day:
        effect = "failures can go unseen" if floor.allows_no_failure else "a page takes longer"
        return (
            f"{said}. Warning: min_per_day has it evaluated on as few as {score.min_per_day:,} a "
            f"day, so with more traffic than that {effect}. Set rate = 1 under {table}"
        )
    if score.lowest_chance >= 1:
        return said
    effect = "most failures go unseen" if score.lowest_chance < 0.5 else "failures can go unseen"
    effect = effect if floor.allows_no_failure else "a page needs that much more traffic"
    effect = effect if score.lowest_chance else "it never pages"
    return (
        f"{said}. Warning: it is evaluated on as little as {score.lowest_chance * 100:g}% of "
        f"traffic, so {effect}. Set rate = 1 under {table}"
    )


def _scores(settings: Settings, suite: EvaluatorSuite) -> dict[str, WatchedScore]:
    found = {
        name: _watched(scale, settings, one.target.rate, one.name)
        for one in suite.instruments
        for name, scale in one.scales.items()
    }
    for unit in suite.units:
        for name in (PASSED_BY_UNIT[unit], UNFLAGGED_BY_UNIT[unit]):
            found[name] = _watched(Scale(), settings)
    for name in settings.feedback.scores:
        rule = settings.feedback.rule(name)
        # Without a rule only its values will tell, and numbers are the widest guess.
        series = FeedbackSeries(score=name, rule=rule, kind=kind_of(rule, 0, 0, 1))
        found[series.name] = WatchedScore(series.scale, 1)
    return found


def _undeclared(name: str, settings: Settings, suite: EvaluatorSuite) -> WatchedScore | None:
    """A user's evaluator may return parts that it did not announce."""
    for one in suite.instruments:
        is_open = isinstance(one.evaluator, OwnEvaluator) and list(one.scales) == [one.name]
        if is_open and name.startswith(f"{one.name}."):
            return _watched(UNBOUNDED, settings, one.target.rate, one.name)
    return None


def _watched(
    scale: Scale, settings: Settings, own_rate: float | None = None, evaluator: str | None = None
) -> WatchedScore:
    if own_rate is not None:
        return WatchedScore(scale, own_rate, evaluator)
    rules = settings.sampling.groups
    chance = min((rule.rate for rule in rules if rule.rate), default=0)
    minimums = (rule.min_per_day for rule in rules if rule.min_per_day and not rule.rate)
    return WatchedScore(scale, chance, evaluator, min(minimums, default=None))


def _problem(floor: Floor, scale: Scale, settings: Settings) -> tuple[str, str] | None:
    """The key, and what is wrong with it."""
    if not scale.ordered:
        return "score", (
            f"{floor.score} sorts into classes, which are neither good nor bad. Name another "
            f'score, and limit it to a class with segment = {{ score.{floor.score} = "CLASS" }}'
        )
    if scale.negated:
        return "score", (
            f"lower is better for {floor.score}, so it can have no floor. To set one on the share "
            "that is not disliked, give its [feedback] table both bad_below and bad_above"
        )
    if misfit := floor.misfit(scale):
        return "at_least", misfit
    key, counted = floor.segment[0], settings.drift.counted_segments
    if floor.segment != ALL_TRAFFIC and floor.score.startswith(FEEDBACK_PREFIX):
        return "segment", "feedback has no segments. Remove it"
    if floor.segment != ALL_TRAFFIC and key not in counted:
        return "segment", (
            f'`{key}` is not counted. Use one of {", ".join(counted)}, or add "{key}" to '
            "`segments` under [drift]"
        )
    return None
