"""The question and the answer in payloads that are not chat messages."""

from typing import Any

from shadowscore.integrations.files.row import column_key
from shadowscore.integrations.files.values import as_json
from shadowscore.integrations.payloads import as_json_text, decoded

QUESTION_KEYS = (
    *("question", "userquestion", "query", "userquery", "querystr", "userinput", "usermessage"),
    *("usermsg", "userprompt", "message", "input", "inputs", "prompt", "q", "task", "text"),
    *("content", "contents", "request", "querybundle", "kwargs", "args"),
)
ANSWER_KEYS = (
    *("answer", "finalanswer", "finaloutput", "response", "reply", "output", "outputs"),
    *("outputtext", "result", "generation", "completion", "text", "content", "message"),
    *("returnvalues", "choices", "raw"),
)
_SUFFIXES = {QUESTION_KEYS: ("question", "query"), ANSWER_KEYS: ("answer", "reply", "response")}
_DEEPEST = 5


def text_in(value: Any, keys: tuple[str, ...], depth: int = _DEEPEST) -> str | None:
    """The text under one of the keys, or the value itself when it is text. Else None."""
    inner = as_json(value)
    if isinstance(inner, str):
        # "Hello" in its quotes may be JSON or just what somebody typed, and reads the same.
        return inner
    if not depth or inner is None:
        return None
    if isinstance(inner, list):
        # Of a function's arguments, the first text is the likeliest question.
        items = inner if keys is QUESTION_KEYS or len(inner) == 1 else ()
        texts = (text_in(item, keys, depth - 1) for item in items if not _is_number(item))
        return next(filter(None, texts), None)
    if not isinstance(inner, dict):
        return as_json_text(inner)
    named = {column_key(key): item for key, item in inner.items() if item is not None}
    likely = [key for key in keys if key in named]
    likely += [key for key in named if key.endswith(_SUFFIXES[keys])]
    if "kwargs" in likely and isinstance(named["kwargs"], dict) and not named.get("args"):
        return text_in(named["kwargs"], keys, depth - 1) or _only_text(named["kwargs"])
    for key in likely:
        if (found := text_in(named[key], keys, depth - 1)) is not None:
            return found
        if keys is ANSWER_KEYS and named[key] and isinstance(named[key], str):
            return str(named[key])
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _only_text(arguments: dict[str, Any]) -> str | None:
    texts = [value for value in arguments.values() if isinstance(value, str)]
    return texts[0] if len(texts) == 1 else None


def whole_text(value: Any) -> str | None:
    """A payload with no known key stands for itself, as JSON."""
    value = decoded(value)
    is_empty = value in (None, {}, [], {"args": [], "kwargs": {}})
    return None if is_empty else as_json_text(value)


def looked_up(value: Any, keys: tuple[str, ...]) -> Any:
    """The first of the keys in an object, or among a function's keyword arguments."""
    value = as_json(value)
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("kwargs"), dict):
        value = value["kwargs"]
    return next((value[key] for key in keys if value.get(key) not in (None, "", [])), None)
