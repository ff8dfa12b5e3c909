"""Users' JSON Schemas, applied without the network and under a time limit."""

import json
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from shadowscore.scorer import user_patterns
from shadowscore.scorer.checks.reasons import shortened

_TIME_LIMIT_S = 5
_deadline: ContextVar[float] = ContextVar("deadline")

_Keyword = Callable[[Any, Any, Any, dict[str, Any]], Any]


def _read_if_path(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str):
        return value
    try:
        if value.lstrip().startswith("{"):
            return json.loads(value)
        folder: Path = (info.context or {}).get("folder", Path())
        return json.loads((folder / Path(value).expanduser()).read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read the schema {value}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the schema {shortened(value)} is not JSON: {error}") from None


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        _dialect(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema at {error.json_path}: {error.message}") from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    entries = list(_entries(schema))
    for key, value in entries:
        if key == "$ref" and isinstance(value, str):
            try:
                resolver.lookup(value)
            except Unresolvable:
                raise ValueError(
                    f"$ref {value!r} is not in this schema, and nothing is fetched; "
                    "copy what it points to into $defs"
                ) from None
    if {"patternProperties", "unevaluatedProperties"} <= {key for key, _ in entries}:
        raise ValueError(
            "patternProperties cannot be time-limited beside unevaluatedProperties; "
            "use additionalProperties"
        )
    return schema


JsonSchema = Annotated[dict[str, Any], BeforeValidator(_read_if_path), AfterValidator(_usable)]
"""A table, JSON text, or the path of a JSON file. The content is what identifies it."""


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """How the value breaks the schema, if it does. Raises TimeoutError."""
    from jsonschema.exceptions import best_match
    from referencing import Registry

    _deadline.set(time.thread_time() + _TIME_LIMIT_S)
    validator = _bounded(_dialect(schema))(_without_dialect(schema), registry=Registry())
    error = best_match(validator.iter_errors(value))
    return None if error is None else f"{error.json_path}: {shortened(error.message)}"


def _entries(node: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict):
        yield from node.items()
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _entries(item)


def _without_dialect(node: Any) -> Any:
    """On meeting `$schema`, jsonschema goes back to its own validator, which has no limits."""
    if isinstance(node, list):
        return [_without_dialect(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _without_dialect(value)
        for key, value in node.items()
        if not (key == "$schema" and isinstance(value, str))
    }


def _dialect(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import Draft202012Validator, validator_for

    return validator_for(schema, default=Draft202012Validator)


@cache
def _bounded(dialect: Any) -> Any:
    from jsonschema.validators import extend

    stock = dialect.VALIDATORS

    def additional(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Any:
        patterns = schema.get("patternProperties", {})
        names = value if isinstance(value, dict) else ()
        matched: dict[str, object] = {
            name: {} for name in names for p in patterns if user_patterns.matches(p, name)
        }
        known = {"properties": {**matched, **schema.get("properties", {})}}
        return stock["additionalProperties"](validator, rule, value, known)

    own = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional,
        "uniqueItems": _unique_items,
    }
    extended: Callable[..., Any] = extend
    return extended(dialect, {name: _timed(keyword) for name, keyword in (stock | own).items()})


def _timed(keyword: _Keyword) -> _Keyword:
    def run(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Any:
        if time.thread_time() > _deadline.get():
            raise TimeoutError(f"the schema ran for over {_TIME_LIMIT_S} s; simplify it")
        return keyword(validator, rule, value, schema)

    return run


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not user_patterns.matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, rules: Any, value: Any, _schema: Any
) -> Iterator[Exception]:
    for name in value if isinstance(value, dict) else ():
        for pattern, rule in rules.items():
            if user_patterns.matches(pattern, name):
                yield from validator.descend(value[name], rule, path=name, schema_path=pattern)


def _unique_items(_validator: Any, unique: bool, value: Any, _schema: Any) -> Iterator[Exception]:
    """The stock keyword compares every pair of objects."""
    from jsonschema import ValidationError

    if unique and isinstance(value, list):
        items = json.loads(json.dumps(value), parse_float=_whole_as_int)
        if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
            yield ValidationError("has items that are not unique")


def _whole_as_int(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
