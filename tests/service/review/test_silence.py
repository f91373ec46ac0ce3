"""When a timeout may proceed, and when an answer may have been lost."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from asklater.domain.answers import Choose, Person, Ref, Verdict
from asklater.domain.config import Reviewing
from asklater.service.notify.digests import open_due_digests, request_digest
from asklater.service.outages import Heartbeat, OpenClicks
from asklater.service.review.deadlines import keep_time, sweep
from asklater.service.review.decisions import decide
from asklater.storage import lost_answers, messages, tables, uptimes
from tests.support.packets import packet
from tests.support.rig import action, pick

PROCEEDS, HELD = ("option", True), ("safe_option", False)


def boot(rig, listening=lambda: True):
    rig.restart()
    rig.context.heartbeat, rig.context.clicks = Heartbeat(listening), OpenClicks(rig.queue)
    keep_time(rig.context)
    return rig


def run(seconds, *replicas, idle=()):
    """Each of `replicas` does its work once a second. Those in `idle` only see the time pass."""
    for _ in range(seconds):
        for rig in (*replicas, *idle):
            rig.now += timedelta(seconds=1)
        for rig in replicas:
            keep_time(rig.context)
            sweep(rig.context)


def ask(rig, seconds):
    rig.send(packet(timeout=f"PT{seconds}S", action=action("edit_file", path="a.py")))
    rig.show()


def fate(rig):
    return pick(rig.status(), "outcome", "approved")


def reported(rig):
    request_digest(rig.context, ["default"])
    open_due_digests(rig.context)
    return rig.posts()[-1].content["report"]["counts"]


def lose_click(rig):
    with pytest.raises(sa.exc.TimeoutError), rig.context.clicks.handling([Ref.of(rig.record())], rig.now):
        raise sa.exc.TimeoutError


@pytest.fixture
def one(each_database):
    return boot(each_database)


@pytest.fixture
def two(migrated_postgres_url, redis_url, start_rig):
    return [boot(start_rig(migrated_postgres_url, redis_url)) for _ in range(2)]


def test_silence_proceeds_while_a_click_could_have_been_recorded(one):
    ask(one, 8)
    run(7, one)
    assert one.status()["status"] == "pending"
    run(1, one)
    assert fate(one) == PROCEEDS


@pytest.mark.parametrize("restarted", [True, False], ids=["stopped", "frozen or locked"])
@pytest.mark.parametrize(("deadline", "expected"), [(8, HELD), (21, HELD), (23, PROCEEDS)])
def test_a_deadline_in_an_outage_or_as_long_after_it_is_held_back(one, restarted, deadline, expected):
    ask(one, deadline)
    run(2, one)
    one.jump("PT10S")
    boot(one) if restarted else keep_time(one.context)
    run(12, one)
    assert fate(one) == expected
    assert reported(one) == {"outage" if expected == HELD else "timeout": 1}


@pytest.mark.parametrize(("minutes_after", "expected"), [(59, HELD), (61, PROCEEDS)])
def test_an_outage_casts_doubt_for_an_hour_at_most(rig, minutes_after, expected):
    ask(boot(rig), (300 + minutes_after) * 60)
    rig.jump("PT5H")
    boot(rig)
    rig.jump(f"PT{minutes_after}M")
    with rig.database.write() as db:
        latest = sa.select(sa.func.max(tables.uptimes.c.since)).scalar_subquery()
        db.execute(tables.uptimes.update().where(tables.uptimes.c.since == latest).values(until=rig.now))
    run(4, rig)
    assert fate(rig) == expected


def test_an_outage_says_nothing_of_a_packet_raised_after_it(rig):
    boot(rig).jump("PT5H")
    run(1, boot(rig))
    ask(rig, 8)
    run(8, rig)
    assert fate(rig) == PROCEEDS


def test_a_service_that_is_cut_off_from_slack_is_out(each_database):
    line = [True]
    ask(boot(each_database, lambda: bool(line)), 8)
    line.clear()
    run(12, each_database)
    assert fate(each_database) == HELD


@pytest.mark.parametrize("touch", ["click", "withdraw"])
def test_whatever_meets_the_deadline_first_knows_of_the_outage(one, touch):
    ask(one, 8)
    one.jump("PT10S")
    boot(one)
    one.jump("PT1S")
    one.click(option=1) if touch == "click" else one.send({"id": "p-1"}, "withdraw")
    assert fate(one) == HELD


def test_one_replica_that_listens_is_enough(two):
    first, second = two
    ask(first, 8)
    boot(first, lambda: False)
    run(12, first, second)
    assert fate(first) == PROCEEDS
    with first.database.read() as db:
        assert uptimes.count_listening(db, first.now) == 1


def test_a_replica_that_starts_at_the_deadline_waits_for_the_others_word(two):
    first, second = two
    ask(first, 8)
    run(7, second, idle=[first])
    run(1, idle=two)
    first.jump("PT1S")
    sweep(boot(first).context)
    second.jump("PT1S")
    run(3, second, first)
    assert fate(first) == PROCEEDS


def test_a_click_that_one_replica_lost_holds_the_packet_back_on_another(two):
    first, second = two
    ask(first, 8)
    lose_click(first)
    run(8, second, idle=[first])
    assert (fate(second), reported(second)) == (HELD, {"lost_click": 1})


def test_a_lost_click_counts_without_redis(one):
    ask(one, 8)
    one.context.clicks = OpenClicks()
    lose_click(one)
    run(1, one)
    boot(one)
    run(8, one)
    assert fate(one) == HELD


def test_a_reviewer_whose_click_was_lost_can_still_decide(one):
    ask(one, 8)
    lose_click(one)
    run(2, one)
    one.click()
    assert fate(one) == PROCEEDS


def test_the_deadline_waits_for_a_click_that_is_in_flight(one):
    ask(one, 8)
    with one.context.clicks.handling([Ref.of(one.record())], one.now):
        run(9, one)
        assert one.status()["status"] == "pending"


@pytest.mark.parametrize(("clicked_after", "state"), [(7, "stale"), (9, "executing")])
def test_a_timely_click_that_a_frozen_replica_gets_late_stops_the_run(one, clicked_after, state):
    ask(one, 8)
    made_at = one.now + timedelta(seconds=clicked_after)
    run(10, one)
    assert decide(one.context, "p-1", Person("U1"), Choose(1), made_at=made_at).verdict is Verdict.TOO_LATE
    assert one.send({"id": "p-1", "step": "claim", "holder": "w"}, "effect")["effect"]["state"] == state


@pytest.mark.parametrize(("deleted", "expected"), [(2, HELD), (1, PROCEEDS)])
def test_a_packet_whose_every_card_was_deleted_is_held_back(one, deleted, expected):
    ask(one, 8)
    for _ in range(2):
        reported(one)
        one.deliver()
    with one.database.write() as db:
        for row in db.execute(tables.messages.select().limit(deleted)).all():
            messages.give_up(db, row.seq, lost_answers.DELETED)
    run(8, one)
    assert fate(one) == expected


def test_a_deadline_is_judged_only_once_slack_has_been_heard_from_after_it(one):
    line = [True]
    ask(boot(one, lambda: bool(line)), 8)
    run(7, one)
    line.clear()
    run(1, one)
    assert one.status()["status"] == "pending"
    run(4, one)
    assert fate(one) == HELD


def test_a_click_that_still_waits_when_its_process_ends_is_lost(one):
    ask(one, 20)
    with one.context.clicks.handling([Ref.of(one.record())], one.now):
        one.jump("PT2S")
        one.context.clicks.share(made_before=one.now)
    run(18, boot(one))
    assert (fate(one), reported(one)) == (HELD, {"lost_click": 1})


def choose_with_undo(*replicas):
    for rig in replicas:
        rig.context.config = rig.context.config.model_copy(update={"review": Reviewing(undo="PT10S")})
    ask(replicas[0], 600)
    run(4, *replicas)
    assert replicas[0].click() == Verdict.DECIDED


def test_a_choice_made_on_one_replica_is_undone_or_passed_on_by_another(two):
    first, second = two
    choose_with_undo(*two)
    run(9, *two)
    assert second.undo() == Verdict.UNDONE
    first.click(option=1)
    run(9, second, idle=[first])
    assert second.status()["status"] == "pending"
    run(1, second, idle=[first])
    assert pick(second.status(), "option_key", "source") == ("b", "human")


@pytest.mark.parametrize("undoes", [True, False])
def test_a_window_that_an_outage_cut_into_opens_again(one, undoes):
    choose_with_undo(one)
    run(2, one)
    one.jump("PT5M")
    run(9, one)
    assert one.status()["status"] == "pending"
    assert not undoes or one.undo() == Verdict.UNDONE
    run(3, one)
    assert fate(one) == ((None, False) if undoes else PROCEEDS)
