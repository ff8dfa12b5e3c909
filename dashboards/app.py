"""The web application."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from shadowscore.dashboards import metrics
from shadowscore.dashboards.guard import guard, require_token
from shadowscore.dashboards.pages import (
    alerts,
    canary,
    desk,
    judge,
    overview,
    runs,
    score,
    summary,
    trace,
    trial,
)
from shadowscore.dashboards.rendering import page
from shadowscore.dashboards.site import Site
from shadowscore.scorer.errors import InputError, ShadowscoreError


def create_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(require_token)])
    app.state.site = site
    app.middleware("http")(guard)
    app.mount(
        "/static", StaticFiles(directory=Path(__file__).with_name("static"), follow_symlink=True)
    )
    pages = (overview, score, alerts, canary, trace, desk, judge, trial, runs, summary)
    for module in (*pages, metrics):
        app.include_router(module.router)
    for expected in (HTTPException, RequestValidationError, ShadowscoreError):
        app.add_exception_handler(expected, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, text = 400, f"{first['loc'][-1]}: {first['msg']}."
    else:
        status, text = 400 if isinstance(error, InputError) else 503, str(error)
    return page(request, "error", status=status, text=text)
