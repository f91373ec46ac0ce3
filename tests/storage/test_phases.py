"""The database and the code agree on a packet's phases, and the database refuses any other move."""

from itertools import permutations

import pytest
import sqlalchemy as sa

from asklater.domain.phases import TRANSITIONS, Phase
from asklater.storage import records
from asklater.storage.tables import packets, transitions
from tests.support.packets import packet
from tests.support.rig import MONDAY, action

PENDING = {"outcome": None, "approved": False, "held_until": None, "effect_state": None}
COLUMNS = {
    phase: PENDING | {"outcome": "option", "approved": True, "effect_state": phase.value} for phase in Phase
} | {
    Phase.WAITING: PENDING,
    Phase.CHOSEN: PENDING | {"held_until": MONDAY},
    Phase.CLOSED: PENDING | {"outcome": "rejected"},
}


def test_the_database_allows_exactly_the_listed_moves(each_database):
    rig = each_database
    rig.send(packet())
    [row] = (dict(each._mapping) for each in rig.rows(packets))
    del row["phase"]
    allowed = set()
    for seq, (source, target) in enumerate(permutations(Phase, 2), 2):
        with rig.context.database.write() as db:
            db.execute(packets.insert(), row | {"seq": seq, "id": str(seq)} | COLUMNS[source])
        try:
            with rig.context.database.write() as db:
                db.execute(packets.update().where(packets.c.seq == seq), COLUMNS[target])
            allowed.add((source, target))
        except sa.exc.IntegrityError as refusal:
            assert "no transition" in str(refusal)
    listed = {(source, target) for source, targets in TRANSITIONS.items() for target in targets}
    assert allowed == listed == set(map(tuple, rig.rows(transitions)))


@pytest.mark.parametrize(
    "columns",
    [{"approved": True}, {"effect_state": "executing"}, {"outcome": "rejected", "effect_state": "committed"}],
)
def test_a_row_that_fits_no_phase_is_refused(each_database, columns):
    each_database.send(packet())
    with (
        pytest.raises(sa.exc.IntegrityError, match="in_a_phase"),
        each_database.context.database.write() as db,
    ):
        db.execute(packets.update(), columns)


def test_a_record_is_in_the_phase_of_its_row(rig):
    rig.restart(review={"undo": "PT10S"})
    rig.send(packet(action=action("pay")))
    seen = []
    for change in (
        rig.click,
        rig.undo,
        rig.click,
        lambda: rig.tick("PT11S"),
        lambda: rig.send({"id": "p-1", "step": "claim", "holder": "w"}, "effect"),
        lambda: rig.send({"id": "p-1", "step": "commit", "holder": "w", "run": 1}, "effect"),
    ):
        change()
        assert rig.record().phase == rig.rows(packets)[0].phase
        seen.append(rig.record().phase)
    assert seen == ["chosen", "waiting", "chosen", "approved", "executing", "committed"]


def test_a_transaction_holds_one_copy_of_a_record(rig):
    rig.send(packet())
    from_elsewhere = rig.record()
    with rig.context.transaction() as tx:
        [record] = tx.load(1)
        assert record is tx.find("p-1") is records.pending_after(tx.db, 0, 1)[0]
        with pytest.raises(RuntimeError, match="must be read in the transaction"):
            tx.save(from_elsewhere)
