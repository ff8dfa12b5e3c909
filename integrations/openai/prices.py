"""What a call costs. An unknown price is None, and never 0."""

from functools import lru_cache

from genai_prices import Usage, calc_price

from shadowscore.integrations.openai.settings import Prices

_MILLION = 1_000_000
# Some providers charge more for every token of a long prompt.
_LONG_PROMPT = 100_000


def cost_usd(
    model: str, own: Prices | None, input_tokens: int, output_tokens: int, cached_tokens: int = 0
) -> float | None:
    """The input count includes the cached tokens."""
    cached_tokens = min(cached_tokens, input_tokens)
    if own is None and input_tokens > _LONG_PROMPT:
        return _listed(model, input_tokens, output_tokens, cached_tokens)
    prices = own or _usual_prices(model)
    if prices is None:
        return None
    cached_price = prices.input if prices.cached_input is None else prices.cached_input
    fresh = (input_tokens - cached_tokens) * prices.input + output_tokens * prices.output
    return (fresh + cached_tokens * cached_price) / _MILLION


def _listed(model: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached_tokens or None,
    )
    try:
        return float(calc_price(usage, model).total_price)
    except LookupError:
        return None


@lru_cache
def _usual_prices(model: str) -> Prices | None:
    """Looked up once, since a look-up costs more CPU than reading the reply."""
    thousand = [_listed(model, *tokens) for tokens in ((1000, 0, 0), (0, 1000, 0), (1000, 0, 1000))]
    # The list also names models for which it has no price.
    if not thousand[0]:
        return None
    fresh, written, cached = (1000 * (cost or 0) for cost in thousand)
    return Prices(input=fresh, output=written, cached_input=cached)


@lru_cache
def context_window(model: str) -> int | None:
    try:
        return calc_price(Usage(input_tokens=1), model).model.context_window
    except LookupError:
        return None
