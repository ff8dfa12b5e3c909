"""What an error from the judge's server means: wait, ask differently, or give up on this case."""

import re
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import openai

from shadowscore.scorer.judge_model import JudgeUnavailableError, Outage
from shadowscore.scorer.result import Status
from shadowscore.scorer.times import as_utc, utc_now

_QUOTA = re.compile("insufficient_quota|credit_balance|spend_limit|billing_hard_limit")
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window)|too (?:long|large|many tokens)|maximum (?:context|input)"
    r"|string_above_max_length"
)
_FILTERED = re.compile("content_filter|content management policy|invalid_prompt|content_policy")
_OPTIONS = {
    "temperature": "temperature",
    "seed": "seed",
    "store": r"\bstore\b",
    "max_completion_tokens": "max_completion_tokens",
    "response_format": "response_format|json_schema|json_object|structured output",
}


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    said: str
    """The server's code and message, in lower case and without our key."""
    retry_after: float | None

    @classmethod
    def of(cls, error: openai.APIStatusError, key: str) -> "Refusal":
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        parts = (body.get(name) for name in ("code", "param", "message", "error", "detail"))
        said = " ".join(" ".join(str(part) for part in parts if part).split())
        said = re.sub(
            r"sk-[\w*-]{6,}", "[key]", said.replace(key, "[key]") if len(key) > 4 else said
        )
        return cls(error.status_code, said[:300], _retry_after(error))

    def _says(self, pattern: str | re.Pattern[str]) -> bool:
        return bool(re.search(pattern, self.said.lower()))

    @property
    def about_the_case(self) -> tuple[Status, str] | None:
        if self.status in (400, 413, 422, 500) and (self.status == 413 or self._says(_TOO_LONG)):
            if not self._says("max_(?:completion_)?tokens is too large"):
                return Status.TOO_LARGE, f"the case is too long for the model: {self.said}"
        elif self.status in (400, 403) and self._says(_FILTERED):
            return Status.ERROR, f"the provider's content filter blocked the case: {self.said}"
        return None

    def option_among(self, sent: set[str]) -> str | None:
        """The optional part of the request that this server does not take."""
        if self.status not in (400, 422) or self._says("is too large"):
            return None
        return next(
            (name for name in _OPTIONS if name in sent and self._says(_OPTIONS[name])), None
        )

    def outage(self, model: str, key_variable: str) -> JudgeUnavailableError | None:
        """None when nothing suggests that other cases would fare alike."""
        outage: Outage
        if self.status == 402 or self._says(_QUOTA):
            outage, text = (
                "quota",
                "The judge's quota is spent ({}). Add credit or raise the limit.",
            )
        elif self.status in (401, 403):
            outage, text = "key", f"The judge refused the key ({{}}). Check {key_variable}."
        elif self.status == 429:
            outage, text = "throttled", "The judge is limiting our rate ({})."
        elif self.status >= 500 or self.status in (408, 409):
            outage, text = "down", "The judge is failing ({})."
        elif self.status not in (400, 422) or self._says("model|param|unsupported|tokens"):
            outage = "setup"
            text = "The judge refused the request ({}). Check [judge] and OPENAI_BASE_URL."
        else:
            return None
        cause = f"{self.status} for {model}" + (f": {self.said}" if self.said else "")
        return JudgeUnavailableError(text.format(cause), outage, retry_after=self.retry_after)


def _retry_after(error: openai.APIStatusError) -> float | None:
    headers = error.response.headers
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(?:\.\d+)?", text := headers.get(name, "").strip()):
            return float(text) * unit
    try:
        until = as_utc(parsedate_to_datetime(headers.get("retry-after", "")))
    except ValueError:
        return None
    return max(0, (until - utc_now()).total_seconds())
