import pytest

from asklater import Client
from tests.support.backend import Backend
from tests.support.packets import packet

PARAMS = {"to": "acct-9", "amount": 42}


def payment(id="p-1", **changes):
    action = {"tool": "pay", "params": PARAMS, "option_key": "a"}
    return packet(id, **{"action": action, "reversible": False, "plan_version": 3} | changes)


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
