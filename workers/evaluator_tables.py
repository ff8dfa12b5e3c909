"""From the [evaluators.NAME] tables to the suite."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shadowscore.integrations.reader.settings import READER_REVISION
from shadowscore.scorer.checks.own import OwnCheck
from shadowscore.scorer.checks.own_code import load
from shadowscore.scorer.checks.registry import CHECKS, DEFAULT_CHECKS
from shadowscore.scorer.decisions import keys as decision_keys
from shadowscore.scorer.decisions.forms import StatementDecision
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.evaluator import Decision, Evaluator, Judge
from shadowscore.scorer.judges.criterion import FORMS, Criterion
from shadowscore.scorer.judges.criterion_keys import form_of
from shadowscore.scorer.judges.own import OwnJudge
from shadowscore.scorer.judges.registry import DEFAULT_JUDGES, JUDGES
from shadowscore.scorer.judges.stock_criteria import with_stock_keys
from shadowscore.scorer.own_evaluator import claims_key, is_code, settings_of, takes_any_key
from shadowscore.scorer.segments import CLASS_PREFIX
from shadowscore.scorer.suite import EvaluatorSuite
from shadowscore.scorer.targeting import Target
from shadowscore.workers.validation import misplaced, nearest, validated

if TYPE_CHECKING:
    from shadowscore.workers.settings import Settings

_SCORE_NAME = re.compile(r"\w[\w -]{0,63}")
_RESERVED_NAMES = ("trace", "human")
_CRITERION_KEYS = {"statement", "question", "choices", "levels"}


def suite_of(settings: "Settings", file: Path) -> EvaluatorSuite:
    tables = settings.evaluators
    if settings.default_evaluators or (settings.default_evaluators is None and not tables):
        defaults = (*DEFAULT_CHECKS, *(DEFAULT_JUDGES if settings.judge else ()))
        tables = {name: {} for name in defaults} | tables
    built = {
        name: _evaluator(name, table, file, has_judge=settings.judge is not None)
        for name, table in tables.items()
    }
    evaluators = {name: evaluator for name, (evaluator, _) in built.items()}
    _check_segments(settings, evaluators, file)
    _check_decisions(settings, evaluators, file)
    return EvaluatorSuite(
        evaluators,
        judge=settings.judge.identity() if settings.judge else None,
        decision_model=settings.decision_model.identity() if settings.decision_model else None,
        fields=settings.fields.model_dump(mode="json", exclude_defaults=True),
        redaction=settings.redaction,
        reader=READER_REVISION,
        targets={name: target for name, (_, target) in built.items()},
    )


def _evaluator(
    name: str, table: Mapping[str, Any], file: Path, *, has_judge: bool
) -> tuple[Evaluator, Target]:
    kinds: dict[str, type[Evaluator]] = {**CHECKS, **JUDGES, "decision": StatementDecision}
    kind = str(table.get("kind", name))
    where = f"{file}: [evaluators.{name}]"
    if not _SCORE_NAME.fullmatch(name) or name in _RESERVED_NAMES:
        raise InputError(
            f"{where} needs another name: up to 64 letters, digits, spaces, - and _, "
            f"and not {' or '.join(_RESERVED_NAMES)}."
        )
    is_misspelt = "kind" in table and kind not in kinds
    keys = sorted(table.keys() & _CRITERION_KEYS)
    if keys and kind not in ("criterion", "decision", "python") and not is_misspelt:
        raise InputError(f'{where} has `{keys[0]}`, which needs kind = "criterion" beside it.')
    if kind not in kinds:
        advice = nearest(kind, kinds) or f" Set `kind` to one of {', '.join(sorted(kinds))}."
        raise InputError(f"{where} has the unknown kind `{kind}`.{advice}")
    chosen = kinds[kind]
    code = _own_code(table, file) if chosen is OwnCheck else None
    if issubclass(code if isinstance(code, type) else type(code), Judge):
        chosen = OwnJudge
    if issubclass(chosen, Judge) and not has_judge:
        raise InputError(f"{where} is a judge. Add a [judge] table with a model and a budget.")
    aimed = {
        key: value
        for key, value in table.items()
        if key in Target.model_fields and not _keeps(chosen, code, key, value)
    }
    values = {key: value for key, value in table.items() if key != "kind" and key not in aimed}
    place = ("evaluators", name)
    if code is not None and (theirs := _own_keys(code)) is not None:
        _check_keys(values, [*theirs, *chosen.model_fields], file, name)
    if issubclass(chosen, Criterion | Decision):
        try:
            chosen, values = _form(kind, values, file, name)
        except ValueError as error:
            raise InputError(f"{where} {error}.") from None
    evaluator = validated(chosen, values, file, place, also=Target.model_fields)
    return evaluator, validated(Target, aimed, file, place)


def _form(
    kind: str, values: dict[str, Any], file: Path, name: str
) -> tuple[type[Evaluator], dict[str, Any]]:
    """Of a criterion or a decision, with the keys that a stock criterion brings."""
    if kind == "decision":
        _check_keys(values, decision_keys.KEYS, file, name)
        return decision_keys.decision_form(name, values)
    values = with_stock_keys(kind, values)
    _check_keys(values, [key for one in FORMS.values() for key in one.model_fields], file, name)
    return FORMS[form_of(values)], values


def _keeps(kind: type[Evaluator], code: object, key: str, value: object) -> bool:
    """Whether a key is the evaluator's own, as it was before every evaluator could be aimed."""
    if code is not None:
        return claims_key(code, key)
    return key in kind.model_fields and isinstance(value, str)


def _own_code(table: Mapping[str, Any], file: Path) -> object:
    if is_code(table.get("use")):
        return table["use"]
    try:
        return load(str(table.get("use")), file.parent)[0]
    except ValueError:
        # Validating the table reports it.
        return None


def _check_keys(values: Mapping[str, Any], own: list[str], file: Path, name: str) -> None:
    known = list(dict.fromkeys([*own, *Target.model_fields]))
    for key in values:
        if key not in known:
            advice = misplaced(("evaluators", name, key)) or nearest(key, known)
            advice = advice or f" The keys here are: {', '.join(known)}."
            raise InputError(f"{file}: unknown key `evaluators.{name}.{key}`.{advice}")


def _own_keys(code: object) -> list[str] | None:
    """None if the user's code may take any."""
    return None if takes_any_key(code) or _reads_its_table(code) else settings_of(code)


def _reads_its_table(code: object) -> bool:
    """Whether the class may take keys that are none of its fields, or ignore them."""
    if not (isinstance(code, type) and issubclass(code, Evaluator)):
        return False
    validators = code.__pydantic_decorators__.model_validators.values()
    return (
        code.model_config.get("extra") == "ignore"
        or any(one.info.mode != "after" for one in validators)
        or any(field.validation_alias for field in code.model_fields.values())
    )


def _check_decisions(settings: "Settings", evaluators: Mapping[str, Evaluator], file: Path) -> None:
    names = [name for name, one in evaluators.items() if isinstance(one, Decision)]
    if names and settings.decision_model is None:
        raise InputError(
            f"{file}: [evaluators.{names[0]}] is a decision. Add a [decision_model] table with a "
            "model and a budget."
        )


def _check_segments(settings: "Settings", evaluators: Mapping[str, Evaluator], file: Path) -> None:
    classifiers = [name for name, one in evaluators.items() if one.classifies]
    for key in settings.drift.segments:
        name = key.removeprefix(CLASS_PREFIX)
        if name != key and name not in classifiers:
            raise InputError(
                f"{file}: `drift.segments` has `{key}`, which needs [evaluators.{name}] to be a "
                f"criterion with `choices`.{nearest(name, classifiers)}"
            )
