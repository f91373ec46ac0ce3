import pytest

from asklater import Client
from tests.support.backend import Backend
from tests.support.packets import payment


@pytest.fixture
def backend(redis_url, sqlite_url):
    with Backend(redis_url, sqlite_url) as backend:
        yield backend


@pytest.fixture
def client(redis_url):
    with Client(redis_url) as client:
        yield client


@pytest.fixture
def approved(backend, client):
    client.ask(payment())
    backend.choose("p-1", "a")
