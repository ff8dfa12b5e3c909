"""What a request must pass before any page sees it, and the headers on every answer."""

import base64
import re
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from shadowscore.dashboards.access import PASSWORD, Access, is_loopback
from shadowscore.dashboards.cookies import remember

_TOKEN_COOKIE = "shadowscore_csrf"
_TOKEN = re.compile("[0-9a-f]{32}")
_LARGEST_FORM = 200_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    access: Access = request.app.state.site.access
    known = _TOKEN.fullmatch(request.cookies.get(_TOKEN_COOKIE, ""))
    request.state.token = known[0] if known else secrets.token_hex(16)
    request.state.user = _signed_in(request, access)
    response = _refusal(request, access) or await call_next(request)
    if not known and response.headers.get("content-type", "").startswith("text/html"):
        remember(request, response, _TOKEN_COOKIE, request.state.token)
    response.headers.update(_HEADERS)
    # Trace text must not stay in a cache after it has been erased.
    is_asset = request.scope["path"].startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if is_asset else "no-store"
    return response


async def require_token(request: Request) -> None:
    """A dependency of the whole application, so that no form can be added without it."""
    if request.method == "POST":
        given = (await request.form()).get("token")
        if not _same(str(given), request.state.token):
            raise HTTPException(403, "The form has expired. Go back, reload the page and resend.")


def _signed_in(request: Request, access: Access) -> str | None:
    """The user's name, which may be empty. None when nothing vouches for the request."""
    if access.user_header and request.client and access.trusts(request.client.host):
        # A proxy that appends its header would leave the client's own in front of it.
        names = request.headers.getlist(access.user_header)
        if len(names) == 1 and names[0].strip():
            return names[0].encode("latin-1").decode(errors="replace").strip()
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if not access.password or scheme.lower() != "basic":
        return None
    try:
        name, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return name.strip() if _same(password, access.password) else None


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))


def _refusal(request: Request, access: Access) -> Response | None:
    if not access.protected and not is_loopback(_host(request)):
        # Otherwise a web page could point a name of its own at 127.0.0.1, and read the answers.
        return PlainTextResponse(
            f"This dashboard answers only at localhost. To use another name, set {PASSWORD}.", 400
        )
    if access.protected and request.state.user is None and request.scope["path"] != "/healthz":
        if not access.password:
            return PlainTextResponse("Open this dashboard through its proxy.", 403)
        challenge = {"WWW-Authenticate": 'Basic realm="shadowscore", charset="UTF-8"'}
        return PlainTextResponse("Sign in with your own name and the password.", 401, challenge)
    if request.method in ("GET", "HEAD"):
        return None
    if not _from_our_page(request):
        return PlainTextResponse("Forms are accepted only from the dashboard's own pages.", 403)
    length = int(request.headers.get("content-length", 0))
    if length > _LARGEST_FORM or "transfer-encoding" in request.headers:
        return PlainTextResponse(f"A form may have {_LARGEST_FORM:,} bytes.", 413)
    return None


def _host(request: Request) -> str:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname or ""
    except ValueError:
        return ""


def _from_our_page(request: Request) -> bool:
    """The token is not enough: every port of a host shares its cookies."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")
