"""The Python client keeps its connection, and survives losing it."""

import socket

from asklater import Client
from asklater.service.admin.keys import add_key
from tests.support.api import serving_api
from tests.support.packets import packet


def test_requests_share_one_connection_which_is_replaced_after_a_restart(rig, monkeypatch):
    opened, connect, key = [], socket.socket.connect, add_key(rig.context, "coder")["key"]
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: opened.append(to) or connect(self, to))
    with serving_api(rig.context) as door:
        client = Client(url=f"http://127.0.0.1:{door.port}", api_key=key)
        for id in ("a.b", "..", "a/../b", "%2E"):
            assert client.ask(packet(id)).id == client.status(id).id == id
    with serving_api(rig.context, door.port), client:
        assert client.status("a.b").status == "pending"
    assert opened.count(("127.0.0.1", door.port)) == 2
