"""Users' regular expressions, run under a time limit so that none can hang a worker."""

from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

if TYPE_CHECKING:
    import regex

TIME_LIMIT_S = 2


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


def valid_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(
            f"{pattern!r} holds a backspace, which is what \\b means in double quotes; "
            "write the pattern in single quotes"
        )
    _compiled(pattern)
    return pattern


UserPattern = Annotated[str, AfterValidator(valid_pattern)]


def matches(pattern: str, text: str) -> bool:
    """Raises TimeoutError."""
    try:
        return bool(_compiled(pattern).search(text, timeout=TIME_LIMIT_S, concurrent=True))
    except TimeoutError:
        raise _too_slow(pattern) from None


def spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """Where the matches are that hold any text. Raises TimeoutError."""
    try:
        found = _compiled(pattern).finditer(text, timeout=TIME_LIMIT_S, concurrent=True)
        return [match.span() for match in found if match[0]]
    except TimeoutError:
        raise _too_slow(pattern) from None


def _too_slow(pattern: str) -> TimeoutError:
    return TimeoutError(
        f"the pattern {pattern!r} ran for over {TIME_LIMIT_S} s; remove its nested repeats"
    )
