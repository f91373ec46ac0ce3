"""How a client reaches the service: through Redis, or over HTTP with a key."""

import os

from asklater.client.transports.base import Transport
from asklater.client.transports.over_redis import RedisTransport
from asklater.domain.errors import SetupError

__all__ = ["Transport", "transport_for"]


def transport_for(
    redis_url: str | None, prefix: str | None, url: str | None, api_key: str | None
) -> Transport:
    """Choose a transport. Arguments come before the environment, where HTTP comes before Redis."""
    if redis_url and (url or api_key):
        raise SetupError("Give either redis_url, or url and api_key.")
    url = (url or os.environ.get("ASKLATER_URL", "")).strip()
    api_key = (api_key or os.environ.get("ASKLATER_API_KEY", "")).strip()
    if redis_url or not (url or api_key):
        return RedisTransport(redis_url, prefix)
    from asklater.client.transports.over_http import HttpTransport  # urllib3 is slow to import

    return HttpTransport(url, api_key)
