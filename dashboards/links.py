"""The paths of the pages that messages and other pages link to."""

from urllib.parse import quote, urlencode


def path(route: str, **query: object) -> str:
    """Empty values are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{route}?{urlencode(given, safe=':')}" if given else route


def alert(alert_id: str) -> str:
    return f"/alerts/{quote(alert_id, safe='')}"


def trace(trace_id: str) -> str:
    # In the query, since browsers rewrite an id such as ".." in a path, however it is quoted.
    return path("/trace", id=trace_id)
