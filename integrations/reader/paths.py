"""Users' own places for a field: a JMESPath expression over a span or a row."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import jmespath
from jmespath.exceptions import JMESPathError

from shadowscore.integrations.payloads import decoded
from shadowscore.integrations.reader.tree import root_of, start_of
from shadowscore.integrations.spans import Span, Trace

if TYPE_CHECKING:
    from shadowscore.integrations.reader.settings import Place

_DEEPEST = 20
_SHOWN_NAMES = 8


def check_path(path: str) -> None:
    try:
        jmespath.compile(path)
    except (JMESPathError, RecursionError):
        raise ValueError(
            f"{path!r} is not a JMESPath expression; write it like output.answer, "
            'and put a key with dots or hyphens in "double quotes"'
        ) from None


def values_at(trace: Trace, place: "Place") -> list[Any]:
    """What the path finds on each span that it names, in order of time. Raises ValueError."""
    if trace.row is not None:
        documents = [trace.row]
    else:
        documents = [_document(span) for span in _named(trace, place.span)]
    found = []
    for document in documents:
        try:
            value = jmespath.search(place.path, _opened(document, _DEEPEST))
        except (JMESPathError, TypeError) as error:
            raise ValueError(f"`{place.path}` failed: {error}") from None
        if value is not None:
            found.append(value)
    if not found:
        where = f" on the span {place.span}" if place.span else ""
        keys = ", ".join(key for key, value in documents[0].items() if value)
        raise ValueError(f"`{place.path}` matched nothing{where}, which has {keys or 'no keys'}")
    return found


def _named(trace: Trace, glob: str | None) -> list[Span]:
    if glob is None:
        return [root_of(trace.spans)]
    named = [span for span in trace.spans if span.name == glob or fnmatchcase(span.name, glob)]
    if not named:
        raise ValueError(f"no span is named {glob}; this trace has {span_names(trace)}")
    return sorted(named, key=start_of)


def span_names(trace: Trace) -> str:
    names = list(dict.fromkeys(span.name[:60] for span in trace.spans))
    return ", ".join(names[:_SHOWN_NAMES]) + (", …" if len(names) > _SHOWN_NAMES else "")


def _document(span: Span) -> dict[str, Any]:
    return {
        "name": span.name,
        "input": span.input,
        "output": span.output,
        "metadata": span.metadata,
        "attributes": span.attributes,
        "model": span.model,
        "tags": list(span.tags),
    }


def _opened(value: Any, depth: int) -> Any:
    """So that a path can lead into JSON that is held inside text."""
    value = decoded(value)
    if depth and isinstance(value, dict):
        return {key: _opened(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list):
        return [_opened(item, depth - 1) for item in value]
    return value
