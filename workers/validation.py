"""Validating a table of settings, with errors that name the key and the fix."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from shadowscore.scorer.errors import InputError
from shadowscore.scorer.sampling import Filter, Sampling

_SECRET_KEY = re.compile(r"(api|secret|public)_?key|password|base_url|^host$|endpoint", re.I)

Table = TypeVar("Table", bound=BaseModel)


def validated(
    table: type[Table],
    values: Mapping[str, Any],
    file: Path,
    prefix: tuple[str, ...],
    also: Iterable[str] = (),
) -> Table:
    """`also` has keys of the same table that are validated elsewhere."""
    try:
        return table.model_validate(values, context={"folder": file.parent})
    except ValidationError as invalid:
        # A misspelt key also makes the right one missing, and the misspelling is the cause.
        error = min(invalid.errors(), key=lambda one: one["type"] != "extra_forbidden")
    place = ".".join(str(part) for part in (*prefix, *error["loc"]))
    if error["type"] == "extra_forbidden":
        key, known = str(error["loc"][-1]), _keys_at(table, error["loc"][:-1])
        known += also if len(error["loc"]) == 1 else []
        if _SECRET_KEY.search(key):
            advice = " Keys and addresses belong in the environment or in .env."
        elif pointer := misplaced((*prefix, *error["loc"])):
            advice = pointer
        else:
            advice = nearest(key, known) or f" The keys here are: {', '.join(known) or 'none'}."
        raise InputError(f"{file}: unknown key `{place}`.{advice}")
    if error["type"] == "missing":
        raise InputError(f"{file}: `{place}` is required.")
    cause = error["msg"].removeprefix("Value error, ").rstrip(".")
    raise InputError(f"{file}: `{place}`: {cause}" + ("" if cause.endswith("?") else "."))


def misplaced(place: Sequence[str | int]) -> str:
    """For a key of [sampling] that was written beside an evaluator's own `rate`."""
    is_of_sampling = place[-1] in Sampling.model_fields.keys() - Filter.model_fields.keys()
    if len(place) == 3 and place[0] == "evaluators" and is_of_sampling:
        return " It belongs under [sampling], and holds for every evaluator."
    return ""


def _keys_at(table: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    for part in path:
        if field := table.model_fields.get(str(part)):
            table = _table_in(field.annotation) or table
    return [field.alias or name for name, field in table.model_fields.items()]


def _table_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_in, get_args(annotation))), None)


def nearest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.5)
    return f" Did you mean `{close[0]}`?" if close else ""
