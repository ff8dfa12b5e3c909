import os
import re
from types import SimpleNamespace

import httpx
import pytest

from tests.project import Project
from tests.servers import program, wait_until


def serve(project, *command):
    process = project.start(*command, "--port", 0)
    pattern = r"dashboard is at (\S+)\. "

    def is_up():
        assert process.poll() is None, project.log
        return re.search(pattern, project.log)

    wait_until(is_up, seconds=200, what="the dashboard")
    url = re.search(pattern, project.log)[1]
    # It listens before it has loaded its pages, which takes long on a busy machine.
    httpx.get(f"{url}/healthz", timeout=120).raise_for_status()
    return url


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    try:
        yield SimpleNamespace(url=serve(project, "demo", "--no-phoenix"), project=project)
    finally:
        project.stop()


@pytest.fixture
def page():
    """Fails the test if a script raises, or the content security policy has to step in."""
    from playwright.sync_api import sync_playwright

    chromium, errors = os.environ.get("SHADOWSCORE_TEST_CHROMIUM") or program("chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page
        browser.close()
    assert errors == []
