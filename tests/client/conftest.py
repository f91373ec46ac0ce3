"""Each test that takes `connect` or `client` runs against both clients."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import redis

from asklater import AsyncClient, Client
from asklater.client import operations


class OnALoop:
    """An AsyncClient whose methods a test can call like a Client's."""

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def __getattr__(self, name):
        def call(*args, **options):
            coroutine = getattr(self._client, name)(*args, **options)
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

        return call


@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["sync", "async"])
def connect(request, loop):
    with ExitStack() as stack:

        def connect(*args, **options):
            sync = request.param == "sync"
            client = Client(*args, **options) if sync else OnALoop(AsyncClient(*args, **options), loop)
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def client(connect, redis_url):
    return connect(redis_url)


@pytest.fixture
def raw(redis_url):
    with redis.Redis.from_url(redis_url, protocol=2) as connection:
        yield connection


@pytest.fixture
def meanwhile():
    """Starts a call on another thread and returns its future."""
    pool = ThreadPoolExecutor(300)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def impatient(monkeypatch):
    """For tests in which no receipt will come."""
    monkeypatch.setattr(operations, "RECEIPT_SECONDS", 0.05)


@pytest.fixture
def no_polling(monkeypatch):
    """Leaves the subscription as the only thing that can end a wait in time."""
    monkeypatch.setattr(operations, "POLL_SECONDS", 600)
