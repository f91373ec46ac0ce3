"""Slack's requests over HTTP. Each is checked before it is parsed, and taken only once."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import anyio
import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from slack_bolt import BoltRequest
from slack_sdk.signature import Clock, SignatureVerifier
from starlette.requests import ClientDisconnect

from asklater.bot.app import LISTENER_THREADS, build_app
from asklater.bot.bot import Bot
from asklater.bot.connection import Connection
from asklater.bot.interaction import refs_in
from asklater.service.transaction import Context
from asklater.storage.database import cause_of
from asklater.storage.tables import seen_requests

log = logging.getLogger(__name__)

PATH = "/slack/events"
_SECONDS_BETWEEN_WARNINGS = 60


class _ServiceClock(Clock):
    def __init__(self, context: Context) -> None:
        self._context = context

    def now(self) -> float:
        return self._context.clock().timestamp()


class HttpConnection(Connection):
    def __init__(self, bot: Bot, signing_secret: str) -> None:
        super().__init__(bot)
        self._app = build_app(bot)
        self._verifier = SignatureVerifier(signing_secret, _ServiceClock(bot.context))
        self._warned_at = 0.0
        # Its own, so that clicks that wait for the database leave threads for the health checks.
        self._threads = anyio.CapacityLimiter(LISTENER_THREADS)
        self.router = APIRouter()
        self.router.add_api_route(PATH, self._receive, methods=["POST"])

    async def _receive(self, request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        return await anyio.to_thread.run_sync(self._answer, body, request.headers, limiter=self._threads)

    def _answer(self, body: bytes, headers: Mapping[str, str]) -> Response:
        if b"ssl_check=1" in body.split(b"&", 2)[:2]:
            # Slack tests a command's certificate with this, and may not sign it.
            return Response()
        timestamp = headers.get("x-slack-request-timestamp", "")
        signature = headers.get("x-slack-signature", "")
        if not self._is_signed(body, timestamp, signature):
            self._warn_of_refusal()
            return PlainTextResponse(
                "The signature is wrong, or its time is more than five minutes off.", 401
            )
        request = BoltRequest(body=body.decode(), headers={"content-type": headers.get("content-type", "")})
        context, refs = self._bot.context, refs_in(request.body)
        if self.is_stopping or not self.has_signed_in:
            # Before Slack has named the workspace, every reviewer would be turned away as an outsider.
            context.clicks.lose(refs, context.clock())
            return PlainTextResponse("Not taking requests now.", 503)
        signed_at = datetime.fromtimestamp(int(timestamp), UTC)
        try:
            with context.database.person_waiting(), context.clicks.handling(refs, context.clock()):
                if not context.together(lambda tx: remember(tx.db, signature, signed_at, tx.now)):
                    # Not 200: if the first try died, a proxy's retry would acknowledge a click that was lost.
                    return PlainTextResponse("This request has been taken already.", 409)
                answer = self._app.dispatch(request)
        except Exception as error:
            log.error("A request from Slack was turned away: %s", cause_of(error))
            return PlainTextResponse("The database is failing.", 503)
        return Response(answer.body, answer.status, media_type=answer.first_headers()["content-type"])

    def _is_signed(self, body: bytes, timestamp: str, signature: str) -> bool:
        try:
            return self._verifier.is_valid(body, timestamp, signature)
        except (ValueError, TypeError, OverflowError):
            # The SDK raises on some headers and bodies that Slack never sends.
            return False

    def _warn_of_refusal(self) -> None:
        if abs((now := self._verifier.clock.now()) - self._warned_at) >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = now
            log.warning(
                "Refused a request with a wrong or old signature. "
                "If Slack sent it, check SLACK_SIGNING_SECRET and this machine's clock."
            )


# A signature passes for five minutes. The rest allows for processes whose clocks differ.
_KEPT = timedelta(minutes=15)


def remember(db: sa.Connection, signature: str, signed_at: datetime, now: datetime) -> bool:
    """Record a request's signature, and say whether it is new."""
    if db.scalar(sa.select(seen_requests.c.signature).where(seen_requests.c.signature == signature)):
        return False
    db.execute(seen_requests.delete().where(seen_requests.c.at < now - _KEPT))
    db.execute(seen_requests.insert(), {"signature": signature, "at": signed_at})
    return True
