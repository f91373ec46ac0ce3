import pytest

from asklater import Client
from tests.client.guard.kit import store_edit
from tests.support.backend import Backend


@pytest.fixture
def backend(redis_url, sqlite_url):
    with Backend(redis_url, sqlite_url) as backend:
        yield backend


@pytest.fixture
def client(redis_url, backend):
    with Client(redis_url) as client:
        yield client


@pytest.fixture
def approve(backend, client):
    def approve(packet_id, **edit):
        if edit:
            store_edit(backend, packet_id, **edit)
        else:
            backend.choose(packet_id, "run")
        client.wait(packet_id, timeout=15)

    return approve
