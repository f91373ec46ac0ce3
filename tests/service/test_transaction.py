"""A save is whole or nothing: its row, its audit event and what it owes to each destination."""

from contextlib import suppress

import pytest

from asklater.domain.decision import Decision
from asklater.domain.reasons import Reason
from asklater.domain.status import Outcome, Source
from asklater.storage import outbox, tables
from tests.support.packets import packet

WITHDRAWN = Decision(Outcome.WITHDRAWN, Source.AGENT, Reason.OTHER)


class Interruption(Exception):
    pass


def stored(rig):
    return [rig.rows(table) for table in (tables.packets, tables.audit, tables.outbox)]


def withdraw(tx):
    record = tx.find("p-1")
    record.revision += 1
    record.resolve(WITHDRAWN, tx.now)
    tx.save(record, "resolved", "U1")


def test_a_save_writes_the_row_its_event_and_an_outbox_row(each_database):
    rig = each_database
    rig.send(packet())
    assert rig.rows(tables.outbox) == []
    with rig.context.transaction() as tx:
        withdraw(tx)
    record, event = rig.record(), rig.history()[-1]
    assert (record.decision.outcome, event.event, event.actor) == (Outcome.WITHDRAWN, "resolved", "U1")
    assert [(row.destination, row.subject) for row in rig.rows(tables.outbox)] == [(outbox.REDIS, record.seq)]


@pytest.mark.parametrize("is_flushed", [False, True])
def test_a_rollback_leaves_none_of_them_and_wakes_no_sender(each_database, is_flushed):
    rig, woken = each_database, []
    rig.send(packet())
    before = stored(rig)
    rig.database.after_commit[outbox.REDIS] = lambda: woken.append(True)
    with suppress(Interruption), rig.context.transaction() as tx:
        withdraw(tx)
        if is_flushed:
            assert len(outbox.oldest(tx.db, outbox.REDIS)) == 1
        raise Interruption
    assert (stored(rig), woken) == (before, [])

    with rig.context.transaction() as tx:
        withdraw(tx)
    assert woken == [True]
