from datetime import UTC, datetime

import pytest

from asklater.service.notify.digests import open_due_digests, request_digest
from asklater.storage import digests, tables
from tests.support.packets import packet
from tests.support.rig import MONDAY

URGENT = {"urgent": True, "urgent_reason": "The site is down"}
UNLIMITED = {"budget": "unlimited"}


def opened(rig):
    return [f"{row.opened_at:%a %H:%M}" for row in rig.rows(tables.digests) if row.slot != digests.START]


def cards(rig, kind="digest"):
    return [[card.id for card in post.cards] for post in rig.posts(kind)]


@pytest.mark.parametrize(
    ("saturday", "expected"),
    [
        ((3, 27), ["Sat 01:30", "Sat 08:00", "Sun 01:30", "Sun 07:00", "Mon 00:30", "Mon 07:00"]),
        ((10, 30), ["Sat 00:30", "Sat 07:00", "Sun 00:30", "Sun 08:00", "Mon 01:30", "Mon 08:00"]),
    ],
)
def test_each_slot_opens_once_across_a_clock_change(sqlite_url, redis_url, start_rig, saturday, expected):
    digest = {"times": ["02:30", "09:00"], "timezone": "Europe/Berlin", "days": ["sat", "sun", "mon"]}
    rig = start_rig(sqlite_url, redis_url, now=datetime(2027, *saturday, tzinfo=UTC), digest=digest)
    for _ in range(4 * 48):
        rig.tick("PT30M")
    assert opened(rig) == expected


def test_by_default_twice_on_weekdays_and_silent_when_there_is_nothing(rig):
    for _ in range(7 * 24):
        rig.tick("PT1H")
    days = ("Mon", "Tue", "Wed", "Thu", "Fri")
    assert opened(rig) == [f"{day} {time}" for day in days for time in ("09:00", "16:00")]
    assert rig.posts() == []


def test_a_first_start_owes_nothing_and_downtime_owes_one(database_url, redis_url, start_rig):
    rig = start_rig(database_url, redis_url, now=MONDAY.replace(hour=11))
    rig.send(packet(timeout="P30D"))
    rig.restart()
    rig.tick("PT1M")
    assert opened(rig) == []
    rig.jump("P3D")
    for process in [start_rig(database_url, redis_url, now=rig.now) for _ in "ab"]:
        process.tick("PT1M")
    assert opened(rig) == ["Thu 11:02"]
    assert [post.content["catch_up"] for post in rig.posts()] == [True]


def test_cards_come_in_order_up_to_the_limit(each_database):
    rig = each_database
    rig.restart(escalation_policy=UNLIMITED, digest={"max_cards": 4})
    rig.send_all(
        [
            packet("far", timeout="PT4H"),
            packet("near", timeout="PT3H"),
            packet("security", category="security_boundary"),
            packet("irreversible", reversible=False, timeout="P3D"),
            packet("urgent", timeout="P4D", **URGENT),
        ]
    )
    rig.tick("PT1H")
    rig.deliver()
    assert cards(rig) == [["urgent", "irreversible", "security", "near"]]
    counts = {"waiting": 5, "cards": 4, "catch_up": False}
    assert rig.posts()[0].content.items() >= counts.items()
    assert (rig.posts()[0].waiting.urgent, rig.posts()[0].waiting.irreversible) == (1, 1)
    rig.tick("PT3H")
    assert [rig.status(name)["outcome"] for name in ("near", "far")] == ["option", "safe_option"]


@pytest.mark.parametrize("everything", [True, False])
def test_the_report_counts_what_was_settled_without_a_person_once(each_database, everything):
    rig = each_database
    rig.restart(escalation_policy={"log_every_decision": everything})
    rig.send_all([packet(name, timeout="PT5M") for name in ("seen", "unseen", "over")])
    rig.send(packet("aborted", default_action="abort_branch"))
    rig.send_all([packet(f"style-{n}", category="naming_and_style") for n in range(12)])
    rig.send_all([packet(name, task_id="T-2") for name in ("clicked", "withdrawn")])
    rig.send({"id": "n", "task_id": "T-1", "raised_by": "coder", "decision": "Tabs", "reason": ""}, "note")
    rig.send({"id": "withdrawn"}, "withdraw")
    rig.show("seen")
    rig.click("clicked")
    rig.tick("PT1H")
    rig.deliver()
    rig.tick("PT7H")

    (post,) = rig.posts()
    more = {"over_budget": 2, "never_escalate": 12, "note": 1} if everything else {"over_budget": 1}
    assert post.content["report"]["counts"] == {"never_shown": 1, "timeout": 1} | more
    assert post.content["report"]["aborted"] == 1
    assert [line.record.id for line in post.report[:3]] == ["aborted", "unseen", "seen"]
    assert len(post.report + post.spot_checks) == (10 if everything else 3)


def test_digests_that_slack_never_took_become_one(each_database):
    rig = each_database
    rig.send_all([packet("first"), packet("style", category="test_structure")])
    rig.tick("PT1H")
    rig.send(packet("second"))
    rig.tick("PT7H")
    (post,) = rig.posts()
    assert cards(rig) == [["first", "second"]]
    assert (post.content["catch_up"], post.content["report"]["counts"]) == (True, {"never_escalate": 1})


def test_a_request_that_meets_a_slot_is_one_digest_and_no_catch_up(rig):
    rig.send(packet())
    request_digest(rig.context, ["default"])
    rig.tick("PT1H")
    assert [post.content["catch_up"] for post in rig.posts()] == [False]


def test_a_request_waits_for_a_digest_that_is_being_posted(rig):
    rig.send(packet())
    rig.tick("PT1H")
    assert rig.claim_post()
    request_digest(rig.context, ["default"])
    open_due_digests(rig.context)
    assert len(opened(rig)) == 1
    rig.deliver()
    open_due_digests(rig.context)
    assert cards(rig) == [["p-1"], ["p-1"]]


def test_a_request_posts_once_on_each_route_and_leaves_the_schedule(each_database):
    rig = each_database
    rig.restart(routes=[{"agent": "planner", "channel": "C2", "digest": {"times": "12:00"}}])
    rig.send_all([packet("code"), packet("plan", raised_by="planner")])
    slot = request_digest(rig.context, rig.context.config.all_routes)
    for duration in ("PT1M", "PT1M", "PT1H"):
        rig.tick(duration)
        rig.deliver()
    assert cards(rig) == [["plan"], ["code"], ["code"]]
    with rig.database.read() as db:
        assert sorted(row.channel for row in digests.progress(db, slot)) == ["C1", "C2"]


def test_an_urgent_packet_is_posted_at_once_and_once(rig):
    assert rig.send_all([packet(**URGENT)] * 2)[1]["budget_remaining"] == 1
    assert cards(rig, "urgent") == [["p-1"]]


def test_last_calls_share_one_thread_between_two_digests(each_database):
    rig = each_database
    rig.send_all([packet("in time", reversible=False), packet("ordinary", timeout="PT5M")])
    rig.send(packet("first", reversible=False, timeout="PT5M"))
    rig.send(packet("second", category="security_boundary", timeout="PT5M"))
    rig.tick("PT1H")
    rig.send(packet("third", reversible=False, timeout="PT5M"))
    assert cards(rig, "last_call") == [["first"], ["second"], ["third"]]
    calls = [row for row in rig.rows(tables.messages) if row.kind == "last_call"]
    assert [row.parent_seq for row in calls] == [None, calls[0].seq, None]
