"""When silence can't be trusted to be silence."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

LONGEST_AFTERMATH = timedelta(hours=1)


class Doubt(StrEnum):
    """Why silence can't count as a yes. Each value is also a topic of the digest's report."""

    NEVER_SHOWN = "never_shown"
    OUTAGE = "outage"
    LOST_CLICK = "lost_click"
    DELETED = "deleted"
    RESTORED = "restored"
    UNREADABLE = "unreadable"
    UNDONE = "undone"
    PAUSED = "paused"
    REVOKED = "revoked"


# As the audit log words them.
DOUBT_RULES = {
    Doubt.NEVER_SHOWN: "never shown although its post was due",
    Doubt.OUTAGE: "its deadline fell in or just after an outage",
    Doubt.LOST_CLICK: "a click on it couldn't be recorded",
    Doubt.DELETED: "its every card was deleted",
    Doubt.RESTORED: "the database may have been restored, and an answer lost",
    Doubt.UNREADABLE: "its stored copy can't be read",
    Doubt.UNDONE: "a choice on it was taken back",
    Doubt.PAUSED: "it was paused",
    Doubt.REVOKED: "the key that sent it was revoked",
}


@dataclass(frozen=True)
class Outage:
    """A time in which no replica could have recorded a click. Before the first start, `since` is None."""

    since: datetime | None
    until: datetime

    def casts_doubt_on(self, raised_at: datetime, deadline: datetime) -> bool:
        """Whoever was turned away gets as long as the outage lasted to come back."""
        since = self.since or raised_at
        aftermath = min(self.until - since, LONGEST_AFTERMATH)
        return raised_at < self.until and since < deadline < self.until + aftermath


def gaps(uptimes: Iterable[tuple[datetime, datetime]], now: datetime) -> list[Outage]:
    """The times up to now that no uptime covers, oldest first."""
    outages: list[Outage] = []
    covered: datetime | None = None
    for since, until in sorted([*(each for each in uptimes if each[0] <= now), (now, now)]):
        if covered is None or since > covered:
            outages.append(Outage(covered, since))
        covered = max(covered or until, until)
    return outages
