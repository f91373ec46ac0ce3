"""The other way to reach an app: a signed POST to its request URL."""

import hashlib
import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp

from asklater.sandbox.model import Ack, Json, NoAck
from asklater.sandbox.workspace import Workspace

_FORM = "application/x-www-form-urlencoded"


def signed_headers(secret: str, timestamp: float, body: bytes) -> dict[str, str]:
    # Not the SDK's signer, so that the app's check is tested against a second reading of the scheme.
    digest = hmac.new(secret.encode(), b"v0:%d:%b" % (timestamp, body), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": str(int(timestamp)), "X-Slack-Signature": f"v0={digest}"}


async def post(space: Workspace, url: str, kind: str, payload: Json) -> Ack:
    if kind == "events_api":
        body, content_type = json.dumps(payload).encode(), "application/json"
    else:
        fields = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        body, content_type = urlencode(fields).encode(), _FORM
    headers = signed_headers(space.signing_secret, space.now(), body) | {"Content-Type": content_type}
    space.last_request, started = (body, headers), time.monotonic()
    try:
        timeout = aiohttp.ClientTimeout(space.ack_timeout)
        async with aiohttp.request("POST", url, data=body, headers=headers, timeout=timeout) as response:
            if response.status != 200:
                raise NoAck(f"The app answered with HTTP {response.status}.")
            text = await response.text()
    except NoAck:
        raise
    except (TimeoutError, aiohttp.ClientError):
        raise NoAck(f"The app didn't acknowledge within {space.ack_timeout:g} s.") from None
    is_json = response.content_type == "application/json"
    answer = {} if not text else json.loads(text) if is_json else {"text": text}
    return Ack(answer, time.monotonic() - started)
