"""Counts and rates in words, the same in messages, commands and pages."""


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def share(count: int, of: int, when_none: str = "unknown (0 of 0)") -> str:
    """A rate never appears without its count."""
    return f"{count / of:.1%} ({count:,} of {of:,})" if of else when_none
