"""Doctor's look at the app's sockets. Only an open socket is told how many there are."""

import asyncio
from contextlib import closing

import aiohttp
from sqlalchemy.exc import DBAPIError

from asklater.bot import shared_token
from asklater.bot.slack import TIMEOUT_SECONDS
from asklater.domain.errors import AsklaterError
from asklater.domain.times import utc_now
from asklater.runtime.settings import Settings
from asklater.storage import uptimes
from asklater.storage.database import Database, sqlite_file
from asklater.storage.migrations import versions


def socket_trouble(settings: Settings, url: str, proxy: str | None) -> str | None:
    if (own := _replicas(settings)) is None:
        return None
    try:
        others = asyncio.run(_count_sockets(url, proxy)) - 1
    except (aiohttp.ClientError, OSError, TypeError, ValueError) as error:
        return (
            f"Slack offers a socket, but it didn't open ({type(error).__name__}). Allow outgoing WebSockets."
        )
    return shared_token.warning(others, max(own, _replicas(settings) or 0))


async def _count_sockets(url: str, proxy: str | None) -> int:
    """Closed as soon as Slack has greeted it, since a click that came this way would fail."""
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        aiohttp.ClientSession() as session,
        session.ws_connect(url, proxy=proxy) as socket,
    ):
        return int((await socket.receive_json()).get("num_connections", 1))


def _replicas(settings: Settings) -> int | None:
    """None where the database can't say, which its own check reports."""
    try:
        if (file := sqlite_file(settings.database)) and not file.exists():
            return 0
        with closing(Database(settings.database, read_only=True)) as database, database.read() as db:
            current, newest = versions(db)
            return uptimes.count_listening(db, utc_now()) if current == newest else None if current else 0
    except (AsklaterError, DBAPIError, OSError):
        return None
