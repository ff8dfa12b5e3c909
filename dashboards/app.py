"""The web application."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from shadowscore.dashboards import exposure, metrics
from shadowscore.dashboards.guard import guard, require_token
from shadowscore.dashboards.pages import (
    alerts,
    canary,
    desk,
    disputes,
    judge,
    overview,
    runs,
    score,
    summary,
    trace,
    traces,
    trial,
)
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import Site
from shadowscore.scorer.errors import InputError, ShadowscoreError


def create_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(require_token)])
    app.state.site = site
    app.middleware("http")(exposure.note_listed_cases)
    app.middleware("http")(guard)
    app.mount(
        "/static", StaticFiles(directory=Path(__file__).with_name("static"), follow_symlink=True)
    )
    pages = (
        overview,
        score,
        alerts,
        canary,
        trace,
        traces,
        desk,
        disputes,
        judge,
        trial,
        runs,
        summary,
    )
    for module in (*pages, metrics):
        app.include_router(module.router)
    for expected in (HTTPException, RequestValidationError, ShadowscoreError):
        app.add_exception_handler(expected, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        # A parameter that takes several types has an error for each, with the type after its name.
        place = error.errors()[0]["loc"][:2]
        own = (one["msg"] for one in error.errors() if one["loc"][:2] == place)
        status, text = 400, f"{place[-1]}: {'. Or: '.join(own)}."
    else:
        status, text = 400 if isinstance(error, InputError) else 503, str(error)
    return page(request, "error", status=status, text=text)
