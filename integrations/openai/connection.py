"""Reaching a model's server from what the environment says."""

from collections.abc import Mapping
from typing import Any

import httpx2
import openai

from shadowscore.integrations.openai.settings import ModelSettings
from shadowscore.integrations.urls import web_url
from shadowscore.scorer.errors import InputError


def connect(
    settings: ModelSettings,
    env: Mapping[str, str],
    name: str = "judge",
    *,
    url_env: str | None = None,
    key_env: str | None = None,
) -> tuple[openai.AsyncOpenAI, str]:
    """The SDK's client, and the name of the variable that holds its key."""
    if url_env and url_env not in env:
        raise InputError(f"The {name} needs {url_env}. Set it in the environment or in .env.")
    azure = None if url_env or "OPENAI_BASE_URL" in env else env.get("AZURE_OPENAI_ENDPOINT")
    url_variable = url_env or ("AZURE_OPENAI_ENDPOINT" if azure else "OPENAI_BASE_URL")
    usual_key = "AZURE_OPENAI_API_KEY" if azure else "OPENAI_API_KEY"
    # One provider's key is never sent to another.
    key_variable = key_env or ("`key_env`" if url_env else usual_key)
    url = env.get(url_variable, "https://api.openai.com/v1")
    key = checked_key(
        env, key_variable, name, needed=bool(azure or key_env) or url_variable not in env
    )
    problem = f"{url_variable} is not a web address. Write it like http://host:8000/v1."
    url = str(web_url(url, problem))
    options: dict[str, Any] = {
        "api_key": key or "none",
        "max_retries": 0,
        "http_client": pooled_client(settings),
    }
    if azure and (version := env.get("OPENAI_API_VERSION")):
        return openai.AsyncAzureOpenAI(
            azure_endpoint=url, api_version=version, **options
        ), key_variable
    url = (
        f"{url.rstrip('/')}/openai/v1"
        if azure
        else url.rstrip("/").removesuffix("/chat/completions")
    )
    return openai.AsyncOpenAI(base_url=url, **options), key_variable


def checked_key(env: Mapping[str, str], variable: str, name: str, *, needed: bool) -> str:
    """Empty for a server of the user's own, which may need none."""
    key = env.get(variable)
    if key is None and needed:
        raise InputError(f"The {name} needs {variable}. Set it in the environment or in .env.")
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy it again.")
    return key or ""


def pooled_client(settings: ModelSettings) -> httpx2.AsyncClient:
    limits = httpx2.Limits(max_connections=settings.concurrency + 8, keepalive_expiry=30)
    return openai.DefaultAioHttpClient(limits=limits)
