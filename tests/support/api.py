"""The HTTP API in the test's process, in front of any harness's service."""

import json
import os
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from asklater.api.app import Api
from asklater.domain.keys import digest_of, new_token
from asklater.runtime.embedded import free_port
from asklater.runtime.service import following_the_feed
from asklater.runtime.settings import Address
from asklater.runtime.web import WebServer
from asklater.service.admin.keys import add_key
from asklater.storage import keys, tables


class Reply(NamedTuple):
    code: int
    body: dict
    headers: dict


class Agent:
    """Someone with a key, and no client library."""

    def __init__(self, door, made):
        self._door, self.key, self.secret = door, made["key"], made.get("webhook_secret")
        self.url = door.url

    def __call__(self, method, path, body=None):
        return self._door.request(method, path, body, {"Authorization": f"Bearer {self.key}"})


class Door:
    def __init__(self, context, api, port):
        self.context, self.api, self.port, self.url = context, api, port, f"http://127.0.0.1:{port}"

    def agent(self, name="coder", webhook=None):
        return Agent(self, add_key(self.context, name, webhook))

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=90)
        try:
            connection.request(
                method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {}
            )
            response = connection.getresponse()
            text = response.read()
            is_json = response.headers.get_content_type().endswith("json")
            return Reply(response.status, json.loads(text) if is_json else text.decode(), response.headers)
        finally:
            connection.close()


@contextmanager
def serving_api(context, port=0):
    api = Api(context)
    server, follower = WebServer(Address("127.0.0.1", port), [], api.app), following_the_feed(context, api)
    server.thread.start()
    follower.thread.start()
    try:
        yield Door(context, api, server.address.port)
    finally:
        api.waits.end_all()
        follower.stop()
        follower.thread.join()
        server.close()


@pytest.fixture
def door(rig):
    with serving_api(rig.context) as door:
        yield door


@contextmanager
def over_http(context, name="coder"):
    """Serves the API where `http_environment` said, with its key. So clients outlive a restart."""
    port = urlsplit(os.environ["ASKLATER_URL"]).port
    with context.transaction() as tx:
        if not keys.everyone(tx.db):
            row = {"name": name, "digest": digest_of(os.environ["ASKLATER_API_KEY"]), "made_at": tx.now}
            tx.db.execute(tables.keys.insert(), row)
    with serving_api(context, port):
        yield


def http_environment(name="coder"):
    return {"ASKLATER_URL": f"http://127.0.0.1:{free_port()}", "ASKLATER_API_KEY": new_token(name)}
