"""A refusal that arrives and can't be written is never followed by consent, on either link."""

from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest

from asklater.sandbox import NoAck
from asklater.service.outages import NoOutages
from tests.support.office import MONDAY, replica
from tests.support.packets import packet


@contextmanager
def failing_writes(office, table):
    with office.context.database.write() as db:
        for change in ("INSERT", "UPDATE"):
            fail = "BEGIN SELECT RAISE(ABORT, 'full'); END"
            db.exec_driver_sql(f"CREATE TRIGGER fail_{change} BEFORE {change} ON {table} {fail}")
    yield
    with office.context.database.write() as db:
        for change in ("INSERT", "UPDATE"):
            db.exec_driver_sql(f"DROP TRIGGER fail_{change}")


@pytest.mark.parametrize("control", ["2 ·", "Reject…"])
def test_a_refusal_that_could_not_be_written_holds_back_that_packet_alone(office, control):
    office.push(packet(timeout="PT8H"), packet("p-2", timeout="PT8H"))
    office.pass_time(hours=1)
    office.slack.ack_timeout = 0.5
    with failing_writes(office, "packets"), suppress(NoAck):
        office.click(control)
        office.submit({"reason": "not_now"})
    office.pass_time(hours=8)
    assert [office.status(id)["outcome"] for id in ("p-1", "p-2")] == ["safe_option", "option"]
    assert "1 held back, as a click was lost" in office.posted()


@pytest.mark.parametrize("cause", ["database", "stopping"])
def test_a_click_that_is_turned_away_over_http_counts_as_lost(closed_office, cause):
    with replica(office := closed_office):
        office.context.heartbeat = NoOutages()
        office.push(packet(timeout="PT8H"))
        office.pass_time(hours=1)
        office.service.connection.is_stopping = cause == "stopping"
        with (
            failing_writes(office, "seen_requests" if cause == "database" else "notes"),
            pytest.raises(NoAck),
        ):
            office.click("2 ·")
        office.pass_time(hours=8)
        assert office.status()["outcome"] == "safe_option"


@pytest.mark.parametrize(("seconds_late", "outcome"), [(1, "safe_option"), (4, "option")])
def test_a_form_that_may_have_been_sent_in_time_holds_the_packet_back(office, seconds_late, outcome):
    office.push(packet(timeout="PT8H"))
    office.pass_time(hours=1)
    office.click("Reject…")
    office.now = MONDAY + timedelta(hours=8, seconds=seconds_late)
    office.submit({"reason": "not_now"})
    assert office.status()["outcome"] == outcome
