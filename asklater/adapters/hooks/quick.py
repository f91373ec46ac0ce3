"""The hook's quick way: one message, which a rule may allow on the spot.

Importing redis and pydantic would take five times as long as all of this, so it uses only a socket.
After any fault or doubt the hook goes its usual way, which explains or blocks.
"""

import json
import os
import socket
from collections.abc import Mapping
from typing import Any, BinaryIO
from urllib.parse import unquote, urlsplit

from asklater.adapters.hooks import places
from asklater.adapters.hooks.hosts import Event
from asklater.client.identity import Identity
from asklater.domain.keys import may_claim, name_in
from asklater.wire.keys import DEFAULT_URL, Keys

_SECONDS, _LARGEST = 1, 60_000


def allowed_by(event: Event, asker: Mapping[str, str]) -> str | None:
    """Return `config` or `reviewer` if such a rule has allowed the call, which then counts as run."""
    key, agent = name_in(os.environ.get("ASKLATER_API_KEY", "").strip()), asker["raised_by"]
    call = {
        "task_id": asker["task_id"],
        "run_id": asker.get("run_id"),
        "raised_by": f"{key}/{agent}" if key and not may_claim(key, agent) else agent,
        "plan_version": places.state_of(event),
        "tool": event.tool,
        "params": event.arguments,
        "identity": Identity.of_tool([key] if key else [], asker["task_id"], event.tool, event.what).name,
        **places.place_of(event),
    }
    allower = _send("call", "/v1/calls", call).get("allowed_by")
    return allower if allower in ("config", "reviewer") else None


def report_stop(task_id: str) -> bool:
    """Say that a task's agent has stopped, and return whether the service has that."""
    return _send("task", "/v1/tasks", {"task_id": task_id, "status": "stopped"}).get("status") == "accepted"


def _send(field: str, path: str, message: Mapping[str, Any]) -> dict[str, Any]:
    """Return the receipt for a message, which is empty after any fault."""
    url, token = (os.environ.get(name, "").strip() for name in ("ASKLATER_URL", "ASKLATER_API_KEY"))
    try:
        if len(raw := json.dumps(message).encode()) > _LARGEST:
            return {}
        return dict(_over_http(url, path, token, raw) if url or token else _over_redis(field, raw))
    except Exception:
        return {}


def _over_redis(field: str, message: bytes) -> Any:
    url, keys = (
        urlsplit(os.environ.get("ASKLATER_REDIS_URL", "").strip() or DEFAULT_URL),
        Keys.from_environment(),
    )
    if url.scheme != "redis" or url.query:
        return {}
    address = (str(url.hostname).encode("ascii"), url.port or 6379)  # as text, the name would load a codec
    with socket.create_connection(address, _SECONDS * 2) as link, link.makefile("rb") as replies:  # type: ignore[arg-type]

        def command(*words: str | bytes) -> Any:
            parts = [each.encode() if isinstance(each, str) else each for each in words]
            link.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%b\r\n" % (len(p), p) for p in parts))
            return _reply(replies)

        if url.password:
            command("AUTH", unquote(url.username or "default"), unquote(url.password))
        if url.path.strip("/0"):
            command("SELECT", url.path.strip("/"))
        entry = command("XADD", keys.inbox, "*", field, message).decode()
        return json.loads(command("BLPOP", keys.receipt(entry), str(_SECONDS))[1])


def _reply(stream: BinaryIO) -> Any:
    kind, rest = stream.read(1), stream.readline().rstrip()
    if kind == b"+":
        return rest
    if kind == b"$" and int(rest) >= 0:
        return stream.read(int(rest) + 2)[:-2]
    if kind == b"*" and int(rest) >= 0:
        return [_reply(stream) for _ in range(int(rest))]
    raise OSError("Redis refused, or had no receipt")


def _over_http(url: str, path: str, token: str, message: bytes) -> Any:
    from http.client import HTTPConnection, HTTPSConnection

    parts = urlsplit(url)
    if any(os.environ.get(spell(f"{parts.scheme}_proxy")) for spell in (str.lower, str.upper)):
        return {}
    link = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme](
        parts.netloc, timeout=_SECONDS * 2
    )
    link.request("POST", parts.path.rstrip("/") + path, message, {"Authorization": f"Bearer {token}"})
    return json.load(link.getresponse())
