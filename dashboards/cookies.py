"""What a browser remembers: the name that its user typed."""

from urllib.parse import quote, unquote

from fastapi import Request, Response

from shadowscore.scorer.errors import InputError
from shadowscore.scorer.review.labels import LONGEST_NAME

_NAME = "shadowscore_name"
_YEAR_S = 365 * 86400


def remember(request: Request, response: Response, name: str, value: str) -> None:
    secure = request.headers.get("x-forwarded-proto") == "https"
    response.set_cookie(name, value, _YEAR_S, httponly=True, samesite="lax", secure=secure)


def user_name(request: Request) -> str:
    """From the proxy or the sign-in, else as it was last typed. Empty when unknown."""
    return request.state.user or unquote(request.cookies.get(_NAME, "")).strip()


def acting_user(request: Request, response: Response, typed: str) -> str:
    """Whose act a form is. A typed name is remembered, and never overrides a signed-in one."""
    name: str = request.state.user or typed.strip() or user_name(request)
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"Give your name, in at most {LONGEST_NAME} characters.")
    if name != user_name(request):
        remember(request, response, _NAME, quote(name, safe=""))
    return name
