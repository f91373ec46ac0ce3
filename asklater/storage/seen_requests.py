"""Signed requests that some process has taken."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.storage.tables import seen_requests

# A signature passes for five minutes. The rest allows for processes whose clocks differ.
_KEPT = timedelta(minutes=15)


def remember(db: sa.Connection, signature: str, signed_at: datetime, now: datetime) -> bool:
    """Whether the request is new."""
    if db.scalar(sa.select(seen_requests.c.signature).where(seen_requests.c.signature == signature)):
        return False
    db.execute(seen_requests.delete().where(seen_requests.c.at < now - _KEPT))
    db.execute(seen_requests.insert(), {"signature": signature, "at": signed_at})
    return True
