"""What each kind of refusal becomes: the case's result, an outage, or either."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx2
import openai

from shadowscore.integrations.openai.error_replies import ErrorReply
from shadowscore.integrations.openai.refusals import Meaning
from shadowscore.scorer.judge_model import JudgeUnavailableError, Outage
from shadowscore.scorer.result import Status

_TOO_LARGE = Status.TOO_LARGE, "the case is too long for the model"
_REFUSED = Status.ERROR, "the {it.name} refused this case"
_RESULTS = {
    Meaning.TOO_LARGE: _TOO_LARGE,
    Meaning.MAYBE_TOO_LARGE: _TOO_LARGE,
    Meaning.FILTERED: (Status.ERROR, "the provider's content filter blocked the case"),
    Meaning.BAD_JSON: (Status.INVALID, "the {it.name}'s reply does not fit the schema"),
    Meaning.REJECTED: _REFUSED,
    Meaning.FORBIDDEN: _REFUSED,
}
_KEY: tuple[Outage, str] = "key", "The {it.name} refused the key ({}). Check {it.key_variable}."
_RATE: tuple[Outage, str] = "throttled", "The {it.name} is limiting our rate ({})."
_SETUP: tuple[Outage, str] = (
    "setup",
    "The {it.name} refused the request ({}). Check {it.table} and {it.url_variable}.",
)
_OUTAGES: dict[Meaning, tuple[Outage, str]] = {
    Meaning.KEY: _KEY,
    Meaning.FORBIDDEN: _KEY,
    Meaning.QUOTA: ("quota", "The {it.name}'s quota is spent ({}). Add credit or raise the limit."),
    Meaning.THROTTLED: _RATE,
    Meaning.MAYBE_TOO_LARGE: _RATE,
    Meaning.DOWN: ("down", "The {it.name} is failing ({})."),
    Meaning.SETUP: _SETUP,
    Meaning.REJECTED: _SETUP,
    Meaning.OUTPUT_LIMIT: (
        "setup",
        "The {it.name} refused the reply's limit ({}). Lower [judge] max_output_tokens.",
    ),
}


@dataclass(frozen=True, slots=True)
class Caller:
    """What messages call the model, and where it is set up."""

    name: str
    table: str
    url_variable: str
    key_variable: str


def as_result(meant: Meaning, error: ErrorReply, caller: Caller, *, began: bool) -> dict[str, Any]:
    """Fields of a JudgeCall. `began` says that the model had started to write."""
    if meant not in _RESULTS:
        return {}
    problem, text = _RESULTS[meant]
    is_bad_json = meant is Meaning.BAD_JSON
    return {
        "problem": problem,
        "cause": f"{text.format(it=caller)} ({error.status}): {error.shown}",
        "retryable": is_bad_json,
        # The model wrote something, and the reply does not say how much.
        "cost_usd": None if began or is_bad_json else 0,
    }


def as_outage(
    meant: Meaning, error: ErrorReply, model: str, caller: Caller, *, began: bool
) -> JudgeUnavailableError | None:
    if meant not in _OUTAGES:
        return None
    outage, text = _OUTAGES[meant]
    cause = f"{error.status} for {model}" + (f": {error.shown}" if error.said else "")
    return JudgeUnavailableError(
        text.format(cause, it=caller),
        outage,
        retry_after=error.retry_after,
        maybe_billed=began,
    )


def unanswered(error: Exception, address: str, caller: Caller) -> JudgeUnavailableError:
    cause = error.__cause__ if isinstance(error, openai.APIError) else error
    # The SDK's aiohttp transport reports a server that hung up as a failure to connect.
    has_hung_up = isinstance(cause and cause.__cause__, aiohttp.ServerDisconnectedError)
    never_sent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and not has_hung_up
    what = "cannot be reached" if never_sent else "broke off the connection"
    is_timeout = isinstance(error, openai.APITimeoutError | httpx2.TimeoutException)
    if is_timeout and not (never_sent or has_hung_up):
        what = f"did not answer within {caller.table} timeout"
    return JudgeUnavailableError(
        f"The {caller.name} at {address} {what}. Check that it is up, and {caller.url_variable}.",
        "down",
        maybe_billed=not never_sent,
    )
