"""The recorded history, run through another config. Nothing here writes."""

from functools import cache

from asklater.domain.config import Config
from asklater.domain.history import REVOKED, SUSPENDED, StandingAnswer
from asklater.insights.replay import Replay
from asklater.storage import export, standing
from asklater.storage.database import Database

_EVENTS = ["escalated", "resolved", "rule_accepted", "rule_restored", f"rule_{REVOKED}", f"rule_{SUSPENDED}"]


def replay(database: Database, config: Config, most_listed: int) -> Replay:
    @cache  # read on first use, so that it has every rule that the timeline can mention
    def rules() -> dict[int, StandingAnswer]:
        with database.read() as db:
            return {rule.seq: rule for rule in standing.every(db)}

    run = Replay(config, most_listed)
    for event, record in export.timeline(database, _EVENTS):
        match event.event:
            case "resolved" if record.review.escalated:
                run.resolved(record)
            case "escalated" | "resolved":
                run.raised(record, event.at)
            case "rule_accepted" | "rule_restored":
                run.rule_began(rules()[event.detail["rule"]])
            case _:
                run.rule_ended(rules()[event.detail["rule"]])
    return run
