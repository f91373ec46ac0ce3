"""Standard Webhooks. The outbox has one row for each key, so a dead receiver holds up only itself."""

import base64
import hmac
import json
import logging
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request

from asklater.domain.text import one_line
from asklater.domain.times import iso
from asklater.service import outside
from asklater.service.notify.dispatcher import Claim, Retry, Sender, Sent
from asklater.service.transaction import Transaction
from asklater.storage import feed, keys, outbox, tables

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 15
# Between the tries of one message. The last is repeated, until the message is too old.
_PAUSES = [timedelta(seconds=each) for each in (5, 30, 300, 1800, 2 * 3600)]
_GIVE_UP_AFTER = timedelta(days=7)
_LONGEST_PAUSE_OF_A_KEY, _LONGEST_RETRY_AFTER = 60, 6 * 3600
_GONE = "It answered 410 Gone, so nothing more is sent."


class _NoRedirects(HTTPRedirectHandler):
    """Makes a redirect an error, since it would take the decision elsewhere."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


class Delivery(NamedTuple):
    key: keys.Key
    entry: feed.Entry
    body: bytes

    @property
    def made_at(self) -> float:
        return float(self.entry.seq / 1e6)


class WebhookSender(Sender[Delivery]):
    destination, activity, most_in_flight, poll_seconds = outbox.WEBHOOK, "Webhooks", 256, 1

    def prepare(self, tx: Transaction, owed: list[outbox.Owed]) -> Delivery | None:
        key = tx.db.execute(tables.keys.select().where(tables.keys.c.seq == owed[0].subject)).one()
        if key.revoked_at or not key.webhook_url or not (entry := feed.next_webhook(tx.db, key.name)):
            return None
        if entry.notify_at > tx.now:
            outbox.add(tx.db, self.destination, [key.seq], entry.notify_at, postpone=True)
            return None
        record = tx.find(entry.packet_id)
        assert record and record.decision  # pruning removes the entry with the text
        event = {"type": "packet.resolved", "timestamp": iso(record.decision.at)}
        return Delivery(key, entry, json.dumps(event | {"data": record.status(tx.config, tx.now)}).encode())

    def send(self, payload: Delivery, claim: Claim) -> Sent | Retry:
        request = Request(payload.key.webhook_url, payload.body, _headers(payload, claim.at))
        try:
            outside.opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as refusal:
            with refusal:
                if refusal.code == HTTPStatus.GONE:
                    return Sent(lambda tx: _stop(tx, payload.key))
                wait = _retry_after(refusal.headers.get("Retry-After", ""), claim.at)
                return self._retry(payload, claim, f"It answered {refusal.code}.", wait)
        except (OSError, HTTPException, ValueError) as error:
            return self._retry(payload, claim, one_line(str(getattr(error, "reason", error)), 200), 0)
        return Sent(lambda tx: self._note(tx, payload, None, None))

    def _retry(self, payload: Delivery, claim: Claim, error: str, asked_wait: float) -> Retry:
        if payload.key.webhook_error is None:
            log.warning(
                "The webhook of the key %s is failing, and is tried again: %s", payload.key.name, error
            )
        again_at = claim.at + _PAUSES[min(payload.entry.attempts, len(_PAUSES) - 1)]
        is_too_old = claim.at.timestamp() - payload.made_at > _GIVE_UP_AFTER.total_seconds()
        # The key's own pause is short, so that one message which always fails doesn't keep back the rest.
        pause = max(min(2 ** min(claim.owed[0].failures, 10), _LONGEST_PAUSE_OF_A_KEY), asked_wait)
        return Retry(
            timedelta(seconds=pause),
            error,
            lambda tx: self._note(tx, payload, error, None if is_too_old else again_at),
        )

    def _note(self, tx: Transaction, sent: Delivery, error: str | None, again_at: datetime | None) -> None:
        feed.change(
            tx.db, tables.feed.c.seq == sent.entry.seq, notify_at=again_at, attempts=sent.entry.attempts + 1
        )
        keys.change(tx.db, sent.key.seq, webhook_error=error)
        outbox.add(tx.db, self.destination, [sent.key.seq], tx.now)


def _stop(tx: Transaction, key: keys.Key) -> None:
    log.warning("The webhook of the key %s has ended. %s", key.name, _GONE)
    if (now := keys.active(tx.db, [key.name]).get(key.name)) and now.digest == key.digest:
        keys.change(tx.db, key.seq, webhook_url=None, webhook_error=_GONE)
        feed.drop_webhooks(tx.db, key.name)


def _headers(delivery: Delivery, now: datetime) -> dict[str, str]:
    id, timestamp = f"msg_{delivery.entry.seq}", str(int(now.timestamp()))
    secret = base64.b64decode(delivery.key.webhook_secret.removeprefix("whsec_"))
    signature = hmac.digest(secret, f"{id}.{timestamp}.".encode() + delivery.body, "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": "asklater",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def _retry_after(header: str, now: datetime) -> float:
    """Read a Retry-After header, which is seconds or a date, as seconds."""
    try:
        seconds = int(header) if header.isdigit() else (parsedate_to_datetime(header) - now).total_seconds()
    except (ValueError, TypeError):
        return 0
    return min(seconds, _LONGEST_RETRY_AFTER)
