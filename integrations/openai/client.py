"""The judge model, through the openai SDK. Retries and waiting belong to the caller."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import httpx2
import openai

from shadowscore.integrations.openai import prices
from shadowscore.integrations.openai.completions import read_completion
from shadowscore.integrations.openai.connection import connect
from shadowscore.integrations.openai.error_replies import decoded, find_error
from shadowscore.integrations.openai.outcomes import Caller, as_outage, as_result, unanswered
from shadowscore.integrations.openai.prompt_size import fewest_tokens, size_in_bytes, was_cut
from shadowscore.integrations.openai.refusals import Meaning, meaning, refused_option
from shadowscore.integrations.openai.request_options import (
    PLAIN_OUTPUT_TOKENS,
    REASONING_OUTPUT_TOKENS,
    USUAL_REASONING_TOKENS,
    RequestOptions,
)
from shadowscore.integrations.openai.settings import JudgeSettings
from shadowscore.integrations.openai.usage import Usage
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.judge_model import (
    JudgeCall,
    JudgeRequest,
    JudgeUnavailableError,
    UnclearRefusalError,
)
from shadowscore.scorer.result import Status
from shadowscore.scorer.times import utc_now

_FRAMING_TOKENS = 50
# Bytes for each token: at the least, usually, and at the most that real text reaches.
_DENSE, _USUAL, _SPARSE = 3, 4, 7
_USUAL_TOKENS_PER_FIELD = 70
_PLAIN_TIMEOUT_S, _REASONING_TIMEOUT_S, _BRIEF_TIMEOUT_S = 120, 300, 10
_MOST_OF_A_BUDGET = 0.1


class JudgeClient:
    def __init__(self, settings: JudgeSettings, env: Mapping[str, str]) -> None:
        self._settings = settings
        self._client, key_variable = connect(
            settings, env, url_env=settings.url_env, key_env=settings.key_env
        )
        url_variable = settings.url_env or "OPENAI_BASE_URL"
        self._caller = Caller("judge", "[judge]", url_variable, key_variable)
        self._url = f"{self.address}{self._client.base_url.path}"
        self._require_a_limit(settings.model)
        self._by_model: dict[str, RequestOptions] = {}

    @property
    def address(self) -> str:
        url = self._client.base_url
        return f"{url.scheme}://{url.netloc.decode()}"

    async def close(self) -> None:
        await self._client.close()

    def reasons(self, model: str) -> bool:
        return self._options(model).reasons

    def limited(self, request: JudgeRequest) -> JudgeRequest:
        """The request with its reply's limit, which for a model that reasons must hold both."""
        settings, model = self._settings, self._model(request)
        tokens = request.output_tokens or settings.max_output_tokens
        if tokens is None and self.reasons(model):
            tokens = REASONING_OUTPUT_TOKENS
            if settings.context_tokens:
                tokens = min(tokens, settings.context_tokens - size_in_bytes(request) // _DENSE)
            # The limit is reserved from the budget, and a small one must still pay for calls.
            if settings.daily_budget_usd and (each := self._cost(model, Usage(0, 1))):
                tokens = min(tokens, int(settings.daily_budget_usd * _MOST_OF_A_BUDGET / each))
            tokens = max(tokens, PLAIN_OUTPUT_TOKENS)
        return replace(request, output_tokens=tokens or PLAIN_OUTPUT_TOKENS)

    def ceiling(self, request: JudgeRequest) -> tuple[int, float | None]:
        """No tokenizer makes more tokens than there are bytes."""
        if self._too_long(request):
            return 0, 0
        model = self._model(request)
        self._require_a_limit(model)
        read, written = size_in_bytes(request) + _FRAMING_TOKENS, self._output_limit(request)
        costs = (self._cost(model, Usage(read, written, cache_writes=n)) for n in (0, read))
        return read + written, max((cost for cost in costs if cost is not None), default=None)

    def typical_cost(self, request: JudgeRequest) -> float | None:
        model = self._model(request)
        written = _USUAL_TOKENS_PER_FIELD * (len(request.schema["properties"]) + 1)
        written += USUAL_REASONING_TOKENS if self.reasons(model) else 0
        return self._cost(model, Usage(size_in_bytes(request) // _USUAL, written))

    async def ask(self, request: JudgeRequest) -> JudgeCall:
        started_at, start = utc_now(), time.monotonic()
        outage = None
        if cause := self._too_long(request):
            found: dict[str, Any] = {"problem": Status.TOO_LARGE, "cause": cause, "cost_usd": 0}
        else:
            found, outage = await self._answer(request)
        call = JudgeCall(
            purpose=request.purpose,
            messages=request.messages,
            requested_model=self._model(request),
            started_at=started_at,
            latency_s=time.monotonic() - start,
            **found,
        )
        if outage is None:
            return call
        if call.problem is None:
            raise outage
        raise UnclearRefusalError(str(outage), outage.outage, call, retry_after=outage.retry_after)

    async def shutdown_dates(self) -> dict[str, date | None]:
        """By model. Empty when the provider has no list of models, or does not give it now."""
        try:
            response = await self._client.get(
                "/models", cast_to=httpx2.Response, options={"timeout": _BRIEF_TIMEOUT_S}
            )
            listed = {str(one["id"]): one.get("shutdown_date") for one in response.json()["data"]}
        except (openai.APIError, ValueError, LookupError, TypeError):
            return {}
        dates: dict[str, date | None] = dict.fromkeys(listed)
        for model, day in listed.items():
            with suppress(ValueError):
                dates[model] = date.fromisoformat(str(day)[:10])
        return dates

    async def _answer(
        self, request: JudgeRequest
    ) -> tuple[dict[str, Any], JudgeUnavailableError | None]:
        """The call's fields, an outage, or both when the reply could mean either."""
        options, limit = self._options(self._model(request)), self._output_limit(request)
        while True:
            body = options.body(request, limit)
            response = await self._post(body, reasons=options.reasons)
            reply = decoded(response.content)
            error = find_error(response.status_code, reply, response.headers, self._client.api_key)
            if error is None:
                sent = {"seed": body.get("seed"), "temperature": body.get("temperature")}
                return self._completed(request, reply, limit) | sent, None
            meant = meaning(error, fewest_tokens(request.messages))
            # The room that we added for reasoning may be what does not fit.
            has_extra_room = (
                self._settings.max_output_tokens is None and limit > PLAIN_OUTPUT_TOKENS
            )
            if meant in (Meaning.TOO_LARGE, Meaning.OUTPUT_LIMIT) and has_extra_room:
                limit = PLAIN_OUTPUT_TOKENS
                continue
            option = refused_option(error, body) if meant is Meaning.REJECTED else None
            if not (option and options.leave_out(option, body)):
                began = isinstance(reply, dict) and bool(reply.get("choices"))
                outage = as_outage(meant, error, body["model"], self._caller, began=began)
                return as_result(meant, error, self._caller, began=began), outage

    async def _post(self, body: dict[str, Any], *, reasons: bool) -> httpx2.Response:
        usual = timedelta(seconds=_REASONING_TIMEOUT_S if reasons else _PLAIN_TIMEOUT_S)
        seconds = (self._settings.timeout or usual).total_seconds()
        try:
            # The typed call costs a third more CPU, and loses a bad reply's usage.
            return await self._client.post(
                "/chat/completions",
                body=body,
                cast_to=httpx2.Response,
                options={"timeout": httpx2.Timeout(seconds, connect=_BRIEF_TIMEOUT_S)},
            )
        except openai.APIConnectionError as error:
            raise unanswered(error, self.address, self._caller) from None
        except openai.APIStatusError as error:
            return error.response

    def _completed(self, request: JudgeRequest, reply: Any, limit: int) -> dict[str, Any]:
        model, completion = self._model(request), read_completion(reply)
        usage = completion.usage
        found = {
            "reply": completion.reply,
            "problem": completion.problem,
            "cause": completion.cause,
            "retryable": completion.retryable,
            "served_model": completion.served_model,
            "input_tokens": usage.input,
            "cached_tokens": usage.cached,
            "output_tokens": usage.output,
            "cost_usd": self._cost(model, usage),
        }
        if usage.input and completion.problem is not Status.ERROR and was_cut(request, usage.input):
            cause = (
                f"the judge's server read only {usage.input:,} tokens of a prompt of about "
                f"{fewest_tokens(request.messages):,} or more; raise the server's context length, "
                "and give it as [judge] context_tokens"
            )
            return found | {"problem": Status.TOO_LARGE, "cause": cause}
        if completion.out_of_room_to_reason:
            self._options(model).reasons = True
            roomier = self._output_limit(replace(request, output_tokens=None))
            found["retryable"] = roomier > max(limit, request.output_tokens or 0)
        return found

    def _model(self, request: JudgeRequest) -> str:
        return request.model or self._settings.model

    def _output_limit(self, request: JudgeRequest) -> int:
        return request.output_tokens or self.limited(request).output_tokens or PLAIN_OUTPUT_TOKENS

    def _options(self, model: str) -> RequestOptions:
        if model not in self._by_model:
            is_openai = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
            is_openai |= self._caller.key_variable.startswith("AZURE")
            self._by_model[model] = RequestOptions(self._settings, model, is_openai=is_openai)
        return self._by_model[model]

    def _too_long(self, request: JudgeRequest) -> str | None:
        settings, size = self._settings, size_in_bytes(request)
        limit: int | None
        if settings.context_tokens:
            reply = settings.max_output_tokens or PLAIN_OUTPUT_TOKENS
            limit, tokens = settings.context_tokens, size // _DENSE + reply
        else:
            # Only the hopeless: the server decides the rest.
            limit, tokens = prices.context_window(self._model(request), self._url), size // _SPARSE
        if limit and tokens > limit:
            return f"the case is too long for the model: {size:,} bytes, for {limit:,} tokens"
        return None

    def _cost(self, model: str, usage: Usage) -> float | None:
        own = self._settings.prices if model == self._settings.model else None
        return prices.cost_usd(model, self._url, own, usage)

    def _require_a_limit(self, model: str) -> None:
        if self._settings.daily_calls is None and self._cost(model, Usage(1, 1)) is None:
            raise InputError(
                f"The price of {model} is unknown, so daily_budget_usd cannot be kept. Under "
                "[judge], set daily_calls, or prices = { input = 2, output = 8 } in dollars for "
                "a million tokens."
            )
