"""From what a person typed or pasted to the id that the ledger uses."""

import re
from string import hexdigits
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlalchemy import Connection, select

from shadowscore.ledger.queue import traces
from shadowscore.ledger.schema import pipeline as tables
from shadowscore.ledger.sql import chunks
from shadowscore.scorer.errors import InputError
from shadowscore.scorer.units import session_unit_id, span_unit_id

_URL = re.compile(r"<?(https?://\S+?|/trace\?\S+?)>?", re.IGNORECASE)
_PAGE = re.compile(r"(?:(/projects?/[^/]+|/redirects)|)/(trace|session|span)s?(?:/([^/]+))?/?$")
_SHORTEST_SIMILAR, _LONGEST_SIMILAR, _MOST_SIMILAR = 8, 80, 3
_NO_ID = "This address names no trace or session. Open one there, and copy its address or its id."
_PHOENIX_SESSION = (
    "Phoenix's address of a session holds only Phoenix's own number for it. "
    "Copy the session's id from that page instead."
)


def resolve(db: Connection, given: str) -> str:
    """Takes an id, or the address of a page in Langfuse, Phoenix or the dashboard.

    The address is only read, and never requested.
    """
    # An application's own id may have spaces around it, or be a URL.
    for one in (given, given.strip()):
        if traces.find(db, one):
            return one
    if not given.strip():
        raise InputError("Give the id or the address of a trace or a session.")
    url = _URL.fullmatch(given.strip())
    return _id_in(db, url[1]) if url else given.strip()


def _id_in(db: Connection, url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError(_NO_ID) from None
    query = dict(parse_qsl(parts.query))
    page = _PAGE.search(parts.path)
    within, kind, own_id = (page[1] or "", page[2], unquote(page[3] or "")) if page else ("",) * 3
    if kind == "trace" and not own_id and "id" in query:
        return query["id"]
    # Both products can show a trace in a panel over another page.
    if trace_id := query.get("traceId") or query.get("selectedTraceId"):
        kind, own_id = "trace", trace_id
    if not (own_id := own_id or (query.get("peek", "") if kind else "")):
        raise InputError(_NO_ID)
    is_phoenix = within.startswith(("/projects/", "/redirects"))
    if kind == "session":
        if within.startswith("/projects/"):
            raise InputError(_PHOENIX_SESSION)
        return session_unit_id(own_id)
    if kind == "span" and within == "/redirects":
        return _of_span(db, own_id)
    if "observation" in query and traces.find(
        db, span := span_unit_id(own_id, query["observation"])
    ):
        return span
    if is_phoenix and not traces.find(db, own_id):
        # The link in a score's comment leads to our own trace of the evaluation.
        evaluated = traces.where(db, tables.traces.c.eval_id == own_id)
        return evaluated[-1].trace_id if evaluated else own_id
    return own_id


def _of_span(db: Connection, span_id: str) -> str:
    """A span that is evaluated by itself, or the trace whose root it is."""
    if span_id.isprintable() and (
        found := traces.where(db, tables.traces.c.root_span_id == span_id)
    ):
        return found[-1].trace_id
    raise InputError("The ledger has no span with this id. Give its trace's address or id instead.")


def similar_ids(db: Connection, given: str) -> list[str]:
    """Stored ids that start with this one, or differ from it in case or by one character."""
    if not _SHORTEST_SIMILAR <= len(given) <= _LONGEST_SIMILAR:
        return []
    column, found = tables.traces.c.trace_id, set[str]()
    # Trying each variant uses the index, where a pattern would read every row.
    spellings = [given, session_unit_id(given)]
    variants = [form for one in _variants(given) for form in (one, session_unit_id(one))]
    for some in chunks(variants):
        found.update(db.scalars(select(column).where(column.in_(some))))
    for start in spellings:
        following = select(column).where(column > start).order_by(column).limit(_MOST_SIMILAR)
        found.update(one for one in db.scalars(following) if one.startswith(start))
    return sorted(found)[:_MOST_SIMILAR]


def _variants(given: str) -> set[str]:
    characters = {"", *hexdigits.lower(), *given}
    return {given.lower()} | {
        given[:at] + one + given[at + dropped :]
        for at in range(len(given) + 1)
        for one in characters
        for dropped in (0, 1)
    }
