"""Approved work that never happened is never silent, and work that did raises no alarm."""

import pytest

from asklater import Worker
from asklater.sandbox import text_of
from asklater.service.effects.unrun import watch_workers
from tests.cli.kit import data, run
from tests.support.actions import email, step
from tests.support.api import serving_api
from tests.support.office import REVIEWER
from tests.support.packets import packet
from tests.support.rig import point_commands_at

GUARDED = "send_email-a-1"


@pytest.fixture
def office(office, monkeypatch, redis_url):
    point_commands_at(office, monkeypatch, redis_url)
    return office


def guarded(**more):
    made = email(GUARDED, **more)
    return made | {"action": made["action"] | {"identity": "send_email-a"}}


def unfinished():
    return {each["id"]: each["unfinished"] for each in data("list", "--unfinished")}


def work(harness, redis_url, pipeline, handler=lambda decision: None):
    harness.drain()
    Worker(handler, pipeline=pipeline, redis_url=redis_url, retries=0).drain()
    harness.drain()
    watch_workers(harness.context, getattr(harness, "queue", None) or harness.service.queue)


def test_a_typo_in_the_pipeline_shows_everywhere_and_then_the_approval_goes_stale(office, redis_url):
    office.push(guarded(pipeline="shpo"))
    office.digest()
    office.click("1 ·", GUARDED)
    work(office, redis_url, "shop")
    assert "⏳ Not run yet" in office.posted() and unfinished() == {GUARDED: "unrun"}
    assert "no worker is running for the pipeline shpo" in run("list", "--unfinished").stdout
    status = run("status").stdout
    assert "shpo: never seen, with 1 decision to take" in status and "shop: running" in status
    [digest] = office.digest()
    assert "1 approved action hasn't run" in text_of(digest) and "pipeline shpo" in text_of(digest)
    assert f"<@{REVIEWER}>" in digest.text and "unfinished work" in digest.text

    office.pass_time(days=1)
    assert "Stale, so it didn't run" in text_of(office.slack.messages()[0]) and unfinished() == {
        GUARDED: "stale"
    }
    assert "1 approval ran out unused" in text_of(office.slack.messages()[-1])
    assert office.digest() == []
    assert run("settle", GUARDED, "--ran", "--as", REVIEWER).exit_code == 0
    assert unfinished() == {}


def test_an_agent_that_acts_without_perform_raises_no_alarm(operated, redis_url):
    rig = operated
    rig.send_all(
        [email(polls := f"send_email-{'b' * 32}"), email("handles", "b@example.com", pipeline="shop")]
    )
    rig.click(polls), rig.click("handles")
    assert unfinished() == {"handles": "no_worker"}
    work(rig, redis_url, "shop")
    rig.tick("P2D")
    assert unfinished() == {} and rig.posts() == []


def test_nor_does_one_that_reads_the_stream_itself_or_has_a_webhook(operated, redis_url):
    rig = operated
    rig.redis.xgroup_create(rig.keys.decisions, "our-own", id="0", mkstream=True)
    rig.redis.xgroup_createconsumer(rig.keys.decisions, "our-own", "one")
    watch_workers(rig.context, rig.queue)
    rig.send(email("go", pipeline="written-in-go"))
    with serving_api(rig.context) as door:
        for name, webhook in (("hooked", door.url), ("bare", None)):
            door.agent(name, webhook)("POST", "/v1/packets", email(name, raised_by=name, pipeline="shop"))
        for id in ("go", "hooked", "bare"):
            rig.click(id)
    assert unfinished() == {"bare": "no_worker"}


def test_a_stopped_worker_shows_once_it_has_been_silent(operated, redis_url):
    rig = operated
    work(rig, redis_url, None)
    rig.send(packet())
    rig.reject()
    assert unfinished() == {}
    rig.jump("PT1M")
    assert unfinished() == {"p-1": "no_worker"}
    assert "last seen 1 minute ago" in run("status").stdout
    work(rig, redis_url, None)
    rig.jump("PT1M")
    assert unfinished() == {}


def test_a_worker_with_a_key_is_seen_too(operated):
    with serving_api(operated.context) as door:
        Worker(print, pipeline="shop", url=door.url, api_key=door.agent("ci").key).drain()
    assert "shop of the key ci: running" in run("status").stdout


def test_a_dead_letter_stays_until_it_is_resumed(office, redis_url):
    office.push(packet(pipeline="shop"))
    office.digest()
    office.click("1 ·")
    work(office, redis_url, "shop", lambda decision: 1 / 0)
    office.digest()
    office.jump("P30D")
    assert "couldn't resume after this" in office.posted() and unfinished() == {"p-1": "dead_letter"}
    assert "1 branch couldn't be resumed" in text_of(office.digest()[0])
    run("redeliver", "p-1")
    work(office, redis_url, "shop")
    assert unfinished() == {}


def test_a_run_ends_it(operated):
    operated.send(guarded())
    operated.click(GUARDED)
    assert unfinished() == {GUARDED: "unrun"}
    step(operated, GUARDED, "claim")
    assert unfinished() == {}


def test_a_move_to_an_empty_redis_wakes_only_the_branches_that_wait(operated, redis_url):
    rig, woken = operated, []
    rig.send_all([email(id, f"{id}@example.com", task_id=id) for id in ("performed", "dead", "waits")])
    rig.click("performed"), rig.click("dead")
    step(rig, "performed", "claim"), step(rig, "performed", "commit", run=1)
    work(rig, redis_url, None, lambda decision: 1 / (decision.id != "dead"))
    rig.click("waits")
    rig.drain()
    rig.redis.flushall()
    rig.restart()
    work(rig, redis_url, None, lambda decision: woken.append(decision.id))
    assert woken == ["waits"]


def test_a_digest_that_is_redrawn_no_longer_warns_of_what_was_done(office):
    office.push(guarded(), packet())
    office.digest()
    office.click("1 ·", GUARDED)
    [digest] = office.digest()
    assert "hasn't run" in text_of(digest)
    step(office, GUARDED, "claim")
    office.click("1 ·")
    assert "hasn't run" not in office.posted() and "has since been seen to" in office.posted()
