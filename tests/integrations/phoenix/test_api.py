import contextlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shadowscore.integrations.phoenix.api import PhoenixApi, project_path
from shadowscore.integrations.phoenix.evals import PhoenixEvals
from shadowscore.scorer.errors import InputError, ServiceError
from tests.integrations.phoenix.support import evaluation
from tests.servers import free_port

KEY = "px-secret-key"


@contextlib.asynccontextmanager
async def gateway(status):
    """A client behind a proxy that gives one status, and repeats the key in its answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(self.headers["authorization"].encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api = PhoenixApi(f"http://127.0.0.1:{server.server_port}", KEY)
        yield api
        await api.close()
        server.shutdown()


@pytest.mark.parametrize("tail", ["", "/", "/v1/traces", "/v1/traces/ "])
async def test_every_usual_spelling_of_the_endpoint_works(phoenix_server, tail):
    api = PhoenixApi(phoenix_server.url + tail, None)
    assert (await api.check()).endswith(f" at {phoenix_server.url}")
    assert api.link("ab") == f"{phoenix_server.url}/redirects/traces/ab"
    await api.close()


async def test_a_page_address_is_not_taken_for_the_api(phoenix_server):
    api = PhoenixApi(f"{phoenix_server.url}/projects", None)
    with pytest.raises(ServiceError, match="PHOENIX_COLLECTOR_ENDPOINT"):
        await api.check()
    await api.close()


async def test_a_dead_endpoint_is_named_without_its_password():
    api = PhoenixApi(f"http://me:hunter2@127.0.0.1:{free_port()}", KEY)
    with pytest.raises(ServiceError, match="cannot be reached") as raised:
        await api.check()
    assert raised.value.transient
    assert "hunter2" not in str(raised.value) + api.link("ab")
    await api.close()


@pytest.mark.parametrize(
    ("status", "words", "transient"),
    [(401, "PHOENIX_API_KEY", False), (503, "at capacity", True), (500, "See its log", True)],
)
async def test_an_outage_refuses_no_parcel_and_shows_no_key(status, words, transient):
    async with gateway(status) as api:
        with pytest.raises(ServiceError, match=words) as raised:
            await PhoenixEvals(api, "p").send({"a": evaluation()})
    assert raised.value.transient is transient
    assert KEY not in str(raised.value)


async def test_a_parcel_that_is_too_large_is_refused_with_the_reason():
    async with gateway(413) as api:
        refused = await PhoenixEvals(api, "p").send({"a": evaluation(), "b": evaluation()})
    assert refused == dict.fromkeys("ab", "Phoenix refused the request (413): Bearer [key]")


@pytest.mark.parametrize("endpoint", ["localhost:6006", "", "http://", "http://127.0.0.1:port"])
def test_an_endpoint_that_is_no_address_is_bad_input(endpoint):
    with pytest.raises(InputError, match="PHOENIX_COLLECTOR_ENDPOINT"):
        PhoenixApi(endpoint, None)


@pytest.mark.parametrize("name", ["team/app", "what?", "..", ""])
def test_a_project_that_could_never_be_read_back_is_refused(name):
    with pytest.raises(InputError, match="cannot address"):
        project_path(name)
