"""One real Phoenix for the whole test run. Tests keep apart by using projects of their own."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from shadowscore.integrations.phoenix.server import LocalPhoenix
from shadowscore.scorer.errors import InputError
from tests.servers import wait_until


@pytest.fixture(scope="session")
def phoenix_server(tmp_path_factory):
    """Has a `url`. Its `process` is None when SHADOWSCORE_TEST_PHOENIX_URL names the server."""
    if url := os.environ.get("SHADOWSCORE_TEST_PHOENIX_URL"):
        yield SimpleNamespace(url=url.rstrip("/"), process=None)
        return
    with started(LocalPhoenix(tmp_path_factory.mktemp("phoenix"))) as server:
        yield server


@contextmanager
def started(server):
    try:
        server.start()
    except InputError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    try:
        wait_until(server.ready, seconds=240, what="Phoenix")
        yield server
    finally:
        server.stop()
