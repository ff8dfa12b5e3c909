"""The `llm-rubric` assertions of a promptfoo config."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shadowscore.scorer.hashing import digest
from shadowscore.scorer.settings import read_text

VARIABLE = re.compile(r"\{\{\s*(?:vars\.)?([\w.]+)\s*\}\}")
_PROVIDER = re.compile(r"(?:openai|azure|azureopenai):(?:chat:|responses:)?(.+)")
_DEFAULT_THRESHOLD = 0.5
_MOST_ASSERTIONS = 20


@dataclass(frozen=True, slots=True)
class Assertion:
    rubric: str
    threshold: float
    model: str | None
    negated: bool


def read_config(
    path: Path, metrics: tuple[str, ...]
) -> tuple[dict[str, Assertion], dict[str, Any]]:
    """The assertions by name, and the variables that every test shares. Raises ValueError."""
    config = _yaml(path)
    try:
        default = _included(config.get("defaultTest"), path) or {}
        listed = _included(config.get("tests"), path) or []
        tests = [test for one in listed for test in _as_list(_included(one, path))]
        found = _by_name([default, *tests], default, path)
        shared = dict(default.get("vars") or {})
    except (AttributeError, TypeError):
        raise ValueError(f"{path} is not shaped like a promptfoo config") from None
    if unknown := [name for name in metrics if name not in found]:
        raise ValueError(f"{path} has no metric {unknown[0]}; it has {', '.join(found) or 'none'}")
    chosen = {name: found[name] for name in metrics or found}
    if not 0 < len(chosen) <= _MOST_ASSERTIONS:
        raise ValueError(
            f"{path} has {len(chosen)} llm-rubric assertions, and 1 to {_MOST_ASSERTIONS} can "
            "run on each trace; choose them with `metrics`"
        )
    return chosen, shared


def _yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _included(value: Any, config: Path) -> Any:
    """Tests in CSV files or in code hold variables for offline runs, and are passed over."""
    if not isinstance(value, str):
        return value
    path = config.parent / value.removeprefix("file://")
    return _yaml(path) if path.suffix in (".yaml", ".yml", ".json") else None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _by_name(tests: list[Any], default: dict[str, Any], path: Path) -> dict[str, Assertion]:
    found: dict[str, Assertion] = {}
    for test in tests:
        options = (default.get("options") or {}) | (test.get("options") or {})
        for written in _rubrics(test.get("assert") or [], depth=3):
            assertion = _assertion(written, options, path)
            # A name from the text stays the same when other assertions are added or moved.
            from_text = digest(assertion.rubric, length=6)
            name = re.sub(r"\W+", "_", str(written.get("metric") or from_text))[:40]
            if found.setdefault(name, assertion) != assertion:
                found[f"{name}_{digest(str(assertion), length=6)}"] = assertion
    return found


def _rubrics(assertions: list[Any], depth: int) -> Iterator[dict[str, Any]]:
    for one in assertions:
        if one.get("type") in ("llm-rubric", "not-llm-rubric"):
            yield one
        elif one.get("type") == "assert-set" and depth:
            yield from _rubrics(one.get("assert") or [], depth - 1)


def _assertion(written: dict[str, Any], options: dict[str, Any], path: Path) -> Assertion:
    rubric, threshold = written.get("value"), written.get("threshold", _DEFAULT_THRESHOLD)
    if (
        isinstance(rubric, str)
        and rubric.startswith("file://")
        and rubric.endswith((".txt", ".md"))
    ):
        rubric = read_text(path.parent / rubric.removeprefix("file://"))
    if not isinstance(rubric, str) or not rubric.strip() or rubric.startswith("file://"):
        raise ValueError(f"{path}: an llm-rubric's value must be text, or a .txt or .md file")
    if re.search(r"\{[{%]", VARIABLE.sub("", rubric)):
        raise ValueError(f"{path}: only plain {{{{variables}}}} are read, without filters or logic")
    if type(threshold) not in (int, float) or not 0 <= threshold <= 1:
        raise ValueError(f"{path}: an llm-rubric's threshold must be a number from 0 to 1")
    if unread := [key for key in ("rubricPrompt", "transform") if key in written | options]:
        raise ValueError(f"{path}: `{unread[0]}` cannot run here, and the verdicts would differ")
    provider = written.get("provider") or options.get("provider")
    negated = written["type"].startswith("not-")
    return Assertion(rubric.strip(), threshold, provider and _model(provider, path), negated)


def _model(provider: Any, path: Path) -> str:
    named = provider.get("id") if isinstance(provider, dict) else provider
    if found := _PROVIDER.fullmatch(str(named)):
        return found[1]
    raise ValueError(
        f"{path}: the provider {named} cannot be reached through the OpenAI API. "
        "Write it as openai:MODEL, or remove it to use [judge] model"
    )
