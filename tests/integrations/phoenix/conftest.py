import uuid

import pytest

from shadowscore.integrations.phoenix.api import PhoenixApi


@pytest.fixture
async def api(phoenix_server):
    api = PhoenixApi(phoenix_server.url)
    yield api
    await api.close()


@pytest.fixture
def project():
    return f"test é {uuid.uuid4().hex[:8]}"
