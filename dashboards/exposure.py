"""Recording whose verdicts a page gives away, since a later label of them is not blind."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from urllib.parse import unquote_plus

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from shadowscore.dashboards import cookies
from shadowscore.dashboards.site import Site
from shadowscore.ledger.review import exposures
from shadowscore.scorer.errors import ShadowscoreError

_log = logging.getLogger(__name__)
_CASE_LINK = re.compile(r'href="/trace\?id=([^"&#]+)')
# These also link to cases of which they tell nothing, so they call `note` for themselves.
_OWN_ACCOUNT = re.compile(r"/trace|/review(/.*)?")


def viewers(request: Request) -> list[exposures.Viewer]:
    """A typed name can come later or change, so without a sign-in the browser counts too."""
    name = cookies.user_name(request)
    browser = [] if request.state.user else [exposures.browser(request.state.token)]
    return [*browser, exposures.person(name)] if name else browser


def note(request: Request, site: Site, trace_ids: Iterable[str]) -> None:
    looking = viewers(request)
    try:
        with site.ledger.reading() as db:
            new = exposures.unrecorded(db, looking, set(trace_ids))
        # A page that is opened again need not wait for the ledger's writer.
        if new:
            with site.ledger.writing() as db:
                exposures.add(db, looking, new)
    except ShadowscoreError as error:
        # A full disk must not also hide an alert's page.
        _log.warning(
            "Later labels of the cases on %s may pass for blind: %s", request.url.path, error
        )


async def note_listed_cases(
    request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Middleware, so that no list can be added without it. A page lists a case for its verdict."""
    response = await call_next(request)
    is_page = response.headers.get("content-type", "").startswith("text/html")
    if not is_page or _OWN_ACCOUNT.fullmatch(request.scope["path"]):
        return response
    body = b"".join([part async for part in response.body_iterator])  # type: ignore[attr-defined]
    if ids := [unquote_plus(one) for one in _CASE_LINK.findall(body.decode())]:
        await run_in_threadpool(note, request, request.app.state.site, ids)
    return Response(body, response.status_code, response.headers)
