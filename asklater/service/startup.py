"""Putting a config into force."""

from asklater.domain.config import Config
from asklater.service import lanes
from asklater.service.context import Context
from asklater.service.resolving import RISK_COLUMNS
from asklater.storage import digests, facts, messages, records, sending
from asklater.storage.database import Database


def adopt_config(context: Context) -> None:
    """Start the clock of each new route, and bring what is waiting under the config."""
    config, now = context.config, context.clock()
    document = config.model_dump(mode="json", exclude_unset=True)
    with context.database.write() as db:
        for route in config.all_routes.values():
            if digests.latest(db, route.name) is None:
                digests.add(db, route.name, digests.START, now, reported_up_to=0)
            sending.move_unposted(db, route.name, route)
        sending.retry_now(db)
        if facts.get(db, facts.SPRINT) is None:
            facts.put(db, facts.SPRINT, config.sprint_at(now))
        # A process that still ran an earlier config may have filed packets where no digest looks.
        if facts.get(db, facts.CONFIG) == document and not records.any_outside(db, config.all_routes):
            return
    seq = 0
    while True:
        with context.database.write() as db:
            batch = records.pending_after(db, seq, 500)
            if not batch:
                # Last, so that a crash part-way is finished by the next start.
                facts.put(db, facts.CONFIG, document)
                return
            unseen = [r for r in batch if not (r.must_escalate or r.urgent or r.shown_at)]
            for record in batch:
                record.tighten(config)
            records.save_pending(db, batch, *RISK_COLUMNS)
            messages.refresh_copies(db, [record.seq for record in batch], now)
            # Those that have just become must-escalate may now be owed a last call.
            lanes.post_early(db, config, unseen, now)
            seq = batch[-1].seq


def config_in_force(database: Database) -> Config | None:
    """The config that the service last started with, so that commands agree with it from any folder."""
    with database.read() as db:
        document = facts.get(db, facts.CONFIG)
    return Config.model_validate(document) if document else None
