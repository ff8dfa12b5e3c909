"""The judge model, through the openai SDK. Retries and waiting belong to the caller."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from shadowscore.integrations.openai import prices
from shadowscore.integrations.openai.completions import read_completion
from shadowscore.integrations.openai.refusals import Refusal
from shadowscore.integrations.openai.settings import JudgeSettings
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.judge_model import JudgeCall, JudgeRequest, JudgeUnavailableError
from shadowscore.scorer.result import Status
from shadowscore.scorer.times import utc_now

_FORMATS = ("json_schema", "json_object", "text")
_FRAMING_TOKENS = 50
# Bytes for each token: at the least, usually, and at the most that real text reaches.
_DENSE, _USUAL, _SPARSE = 3, 4, 7
_USUAL_TOKENS_PER_FIELD = 70


class JudgeClient:
    def __init__(self, settings: JudgeSettings, env: Mapping[str, str]) -> None:
        self._settings = settings
        self._require_a_limit(settings.model)
        self._client, self._key_variable = _connect(settings, env)
        self._refused: defaultdict[str, set[str]] = defaultdict(set)
        """By model: the options and reply formats that its server does not take."""

    @property
    def address(self) -> str:
        url = self._client.base_url
        return f"{url.scheme}://{url.netloc.decode()}"

    async def close(self) -> None:
        await self._client.close()

    def ceiling(self, request: JudgeRequest) -> tuple[int, float | None]:
        """No tokenizer makes more tokens than there are bytes."""
        if self._too_long(request):
            return 0, 0
        model = request.model or self._settings.model
        self._require_a_limit(model)
        tokens = (_size(request) + _FRAMING_TOKENS, self._settings.max_output_tokens)
        return sum(tokens), self._cost(model, *tokens)

    def typical_cost(self, request: JudgeRequest) -> float | None:
        written = _USUAL_TOKENS_PER_FIELD * (len(request.schema["properties"]) + 1)
        return self._cost(request.model or self._settings.model, _size(request) // _USUAL, written)

    async def ask(self, request: JudgeRequest) -> JudgeCall:
        model, started_at, start = (
            request.model or self._settings.model,
            utc_now(),
            time.monotonic(),
        )
        if cause := self._too_long(request):
            found: dict[str, Any] = {"problem": Status.TOO_LARGE, "cause": cause, "cost_usd": 0}
        else:
            found = await self._answer(request, model)
        return JudgeCall(
            purpose=request.purpose,
            messages=request.messages,
            requested_model=model,
            started_at=started_at,
            latency_s=time.monotonic() - start,
            **found,
        )

    async def _answer(self, request: JudgeRequest, model: str) -> dict[str, Any]:
        while True:
            body = self._body(request, model)
            try:
                # The typed call costs a third more CPU, and loses a bad reply's usage.
                response = await self._client.post(
                    "/chat/completions", body=body, cast_to=httpx2.Response
                )
            except openai.APIConnectionError as error:
                raise self._unanswered(error) from None
            except openai.APIStatusError as error:
                if problem := self._after(Refusal.of(error, self._client.api_key), body):
                    return {"problem": problem[0], "cause": problem[1], "cost_usd": 0}
            else:
                found = read_completion(response.content)
                if "input_tokens" in found and "output_tokens" in found:
                    tokens = (found["input_tokens"], found["output_tokens"])
                    found["cost_usd"] = self._cost(model, *tokens, found.get("cached_tokens", 0))
                return found | {"seed": body.get("seed"), "temperature": body.get("temperature")}

    def _after(self, refusal: Refusal, body: dict[str, Any]) -> tuple[Status, str] | None:
        """The case's own problem, or None to ask again without what was refused."""
        if problem := refusal.about_the_case:
            return problem
        if option := refusal.option_among(set(body)):
            is_format = option == "response_format"
            self._refused[body["model"]].add(body[option]["type"] if is_format else option)
            return None
        if outage := refusal.outage(body["model"], self._key_variable):
            raise outage from None
        return Status.ERROR, f"the judge refused this case ({refusal.status}): {refusal.said}"

    def _body(self, request: JudgeRequest, model: str) -> dict[str, Any]:
        settings, refused = self._settings, self._refused[model]
        limit = "max_tokens" if "max_completion_tokens" in refused else "max_completion_tokens"
        # Without `store`, the provider may keep production text.
        options = {"temperature": 0, "seed": settings.seed, "store": False}
        body: dict[str, Any] = {
            "model": model,
            "messages": [{"role": one.role, "content": one.content} for one in request.messages],
            limit: settings.max_output_tokens,
            **{name: value for name, value in options.items() if name not in refused},
        }
        if settings.reasoning_effort:
            body["reasoning_effort"] = settings.reasoning_effort
        formats = _FORMATS[_FORMATS.index(settings.reply_format) :]
        if (chosen := next(one for one in formats if one not in refused)) != "text":
            body["response_format"] = {"type": chosen}
        if chosen == "json_schema":
            schema = {"name": request.schema_name, "strict": True, "schema": request.schema}
            body["response_format"]["json_schema"] = schema
        return body

    def _too_long(self, request: JudgeRequest) -> str | None:
        settings, size = self._settings, _size(request)
        limit: int | None
        if settings.context_tokens:
            limit, tokens = settings.context_tokens, size // _DENSE + settings.max_output_tokens
        else:
            # Only the hopeless: the server decides the rest.
            limit, tokens = prices.context_window(request.model or settings.model), size // _SPARSE
        if limit and tokens > limit:
            return f"the case is too long for the model: {size:,} bytes, for {limit:,} tokens"
        return None

    def _cost(self, model: str, read: int, written: int, cached: int = 0) -> float | None:
        own = self._settings.prices if model == self._settings.model else None
        return prices.cost_usd(model, own, read, written, cached)

    def _require_a_limit(self, model: str) -> None:
        if self._settings.daily_calls is None and self._cost(model, 1, 1) is None:
            raise InputError(
                f"The price of {model} is unknown, so daily_budget_usd cannot be kept. Under "
                "[judge], set daily_calls, or prices = { input = 2, output = 8 } in dollars for "
                "a million tokens."
            )

    def _unanswered(self, error: openai.APIConnectionError) -> JudgeUnavailableError:
        never_sent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        is_late = isinstance(error, openai.APITimeoutError) and not never_sent
        what = "did not answer within [judge] timeout" if is_late else "cannot be reached"
        return JudgeUnavailableError(
            f"The judge at {self.address} {what}. Check that it is up, and OPENAI_BASE_URL.",
            "down",
            maybe_billed=not never_sent,
        )


def _size(request: JudgeRequest) -> int:
    """The instructions repeat the schema, which the server adds to the prompt once more."""
    texts = [*(message.content for message in request.messages), repr(request.schema)]
    return sum(len(text.encode(errors="replace")) for text in texts)


def _connect(settings: JudgeSettings, env: Mapping[str, str]) -> tuple[openai.AsyncOpenAI, str]:
    azure = env.get("AZURE_OPENAI_ENDPOINT") if "OPENAI_BASE_URL" not in env else None
    url_variable = "AZURE_OPENAI_ENDPOINT" if azure else "OPENAI_BASE_URL"
    key_variable = "AZURE_OPENAI_API_KEY" if azure else "OPENAI_API_KEY"
    url, key = env.get(url_variable, "https://api.openai.com/v1"), env.get(key_variable)
    if key is None and (azure or url_variable not in env):
        raise InputError(f"The judge needs {key_variable}. Set it in the environment or in .env.")
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} holds a character that no key has. Copy it again.")
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise InputError(f"{url_variable} is not a web address. Write it like http://host:8000/v1.")
    limits = httpx2.Limits(max_connections=settings.concurrency + 8, keepalive_expiry=30)
    options: dict[str, Any] = {
        "api_key": key or "none",
        "max_retries": 0,
        "timeout": httpx2.Timeout(settings.timeout.total_seconds(), connect=10),
        "http_client": openai.DefaultAioHttpClient(limits=limits),
    }
    if azure and (version := env.get("OPENAI_API_VERSION")):
        return openai.AsyncAzureOpenAI(
            azure_endpoint=url, api_version=version, **options
        ), key_variable
    url = (
        f"{url.rstrip('/')}/openai/v1"
        if azure
        else url.rstrip("/").removesuffix("/chat/completions")
    )
    return openai.AsyncOpenAI(base_url=url, **options), key_variable
