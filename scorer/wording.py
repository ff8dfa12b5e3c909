"""Counts and rates in words, the same in messages, commands and pages."""


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(rate: float) -> str:
    """To a tenth, or finer where that would show a rare failure as 0.0% or 100.0%."""
    texts = (f"{rate:.{digits}%}" for digits in range(1, 7))
    return next((text for text in texts if float(text[:-1]) not in (0, 100)), f"{abs(rate):.1%}")


def share(count: int, of: int, when_none: str = "unknown (0 of 0)") -> str:
    """A rate never appears without its count."""
    return f"{percent(count / of)} ({count:,} of {of:,})" if of else when_none
