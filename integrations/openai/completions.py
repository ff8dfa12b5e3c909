"""Reading a chat completion's body, which a proxy or a careless server may have made anything."""

import json
from typing import Any

from shadowscore.integrations.payloads import storable_text
from shadowscore.scorer.result import Status

_LONGEST_KEPT = 20_000


def read_completion(body: bytes) -> dict[str, Any]:
    """The fields of a JudgeCall that the body gives."""
    try:
        completion = json.loads(body)
        found = _accounts(completion)
    except (ValueError, AttributeError, RecursionError):
        return _unreadable(body, {})
    try:
        choice = completion["choices"][0]
        return found | _reply(choice["message"], choice.get("finish_reason"))
    except (LookupError, TypeError, AttributeError):
        return _unreadable(body, found)


def _accounts(completion: dict[str, Any]) -> dict[str, Any]:
    usage = completion.get("usage") or {}
    counts = {
        "input_tokens": usage.get("prompt_tokens"),
        "output_tokens": usage.get("completion_tokens"),
        "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
    }
    model = completion.get("model")
    known = {name: count for name, count in counts.items() if type(count) is int and count >= 0}
    return known | {"served_model": storable_text(model) if isinstance(model, str) else None}


def _reply(message: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    refusal = message.get("refusal")
    found: dict[str, Any] = {"reply": storable_text(content or refusal or "")}
    if finish_reason == "length":
        cause = (
            "the judge's reply was truncated at the token limit; raise [judge] max_output_tokens"
        )
    elif finish_reason == "content_filter":
        cause = "the provider's content filter stopped the judge's reply"
    elif refusal:
        cause = f"the judge refused: {storable_text(refusal)[:300]}"
    else:
        return found
    return found | {"problem": Status.INVALID, "cause": cause}


def _unreadable(body: bytes, found: dict[str, Any]) -> dict[str, Any]:
    text = storable_text(body[:_LONGEST_KEPT].decode(errors="replace"))
    what = "an HTML page" if text.lstrip().startswith("<") else "something else"
    cause = f"the judge's server answered 200 with {what}, not a completion; check OPENAI_BASE_URL"
    return found | {"reply": text, "problem": Status.ERROR, "cause": cause, "retryable": True}
