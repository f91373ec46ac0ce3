"""Erasing one customer's text, by label or by task, and keeping to a retention."""

import json

import pytest
import sqlalchemy as sa

from asklater.client.call import Call
from asklater.domain.chain import detail_hash
from asklater.sandbox import text_of
from asklater.service.admin import pruning
from asklater.storage import tables
from asklater.storage.database import sqlite_file
from tests.cli.kit import data, run
from tests.rules.kit import CODING, gated
from tests.support.actions import email, leave_unclear, step
from tests.support.office import REVIEWER, SECOND, Office
from tests.support.packets import packet
from tests.support.rig import point_commands_at

THEIRS = {"labels": {"customer": "c-7"}, "task_id": "T-7"}


@pytest.fixture
def office(database_url, redis_url, monkeypatch):
    office = Office(database_url, redis_url).open(escalation_policy={"budget": "unlimited"}, rules=[CODING])
    point_commands_at(office, monkeypatch, redis_url)
    yield office
    office.close()


def traces(office, word):
    """The places that still have a word."""
    rows = {name: str(office.rows(table)) for name, table in tables.metadata.tables.items()}
    statuses = [office.redis.get(key) for key in office.redis.keys("asklater:status:*")]
    shown = [*office.slack.messages(), *office.slack.direct_messages(SECOND), office.slack.home(REVIEWER)]
    places = rows | {
        "Redis": str([statuses, office.redis.xrange("asklater:decisions")]),
        "Slack": "".join(json.dumps(each.blocks) + text_of(each) for each in shown if each),
    }
    return {name for name, text in places.items() if word in text}


def live(office):
    office.push(
        email("edited", "ZED@example.com", question="Mail ZED?", resume={"who": "ZED"}, **THEIRS),
        email("rejected", "ZED2@example.com", **THEIRS),
        gated("allowed", "./mail.sh ZED", labels=THEIRS["labels"], task="T-7"),
        packet("timed-out", question="Call ZED?", timeout="PT3H", **THEIRS),
        packet("invalid", confidence="ZED", reversible="ZED", **THEIRS),
        email("other", "KIM@example.com", labels={"customer": "c-8"}),
    )
    note = {"id": "n", "task_id": "T-7", "raised_by": "coder", "decision": "Greet ZED", "reason": "Polite"}
    office.send(note, "note")
    office.digest()
    office.click("Hand over", "edited")
    office.submit({"person": SECOND, "note": "ZED is yours"})
    office.click("Edit…", "edited", surface=office.slack.messages()[0])
    office.submit({"param.0": "ZED3@example.com"})
    office.click("Reject…", "rejected")
    office.submit({"reason": "other", "note": "Not ZED"})
    office.click("Allow…", "allowed")
    office.submit()
    office.push(email("repeat", "ZED2@example.com", task_id="T-7"))
    office.click("1 ·", "other")
    office.status("other")
    inquiry = leave_unclear(office, "edited")
    office.digest()
    office.click("1 ·", inquiry)
    step(office, "allowed", "claim")
    step(office, "allowed", "commit", run=1, result="Sent to ZED")
    office.pass_time(hours=4)
    office.digest()
    office.slack.open_home(REVIEWER)
    office.settle()
    office.drain()


def test_a_customers_text_goes_from_everywhere_and_the_chain_still_holds(office, database_url, tmp_path):
    live(office)
    assert traces(office, "ZED") == {
        "packets",
        "audit",
        "refusals",
        "standing_answers",
        "messages",
        "Redis",
        "Slack",
    }
    head, figures = data("verify")["head"], data("metrics")
    assert run("prune", "--label", "customer=c-7", input="n\n").exit_code == 1
    assert data("prune", "--label", "customer=c-7", "--dry-run")["packets"] == 6
    done = data("prune", "--label", "customer=c-7", "--yes")
    assert (done["packets"], done["refusals"], done["kept"]) == (6, 1, 0)
    office.settle()
    office.inbox.reconciler.run()
    office.drain()

    assert traces(office, "ZED") == traces(office, "c-7") == set()
    assert traces(office, "KIM") >= {"packets", "Redis"}
    if file := sqlite_file(database_url):
        assert not [each for each in file.parent.glob(f"{file.name}*") if b"ZED" in each.read_bytes()]
    assert office.published("rejected")["outcome"] == "rejected" and data("metrics") == figures
    assert data("verify", "--head", head)["ok"]
    run("export", "audit", "-o", tmp_path / "audit.jsonl")
    assert data("verify", "--file", tmp_path / "audit.jsonl", "--head", head)["ok"]
    assert office.push(gated("again", "./mail.sh ZED", task="T-7"))["status"] == "pending"


def test_what_is_pending_or_unfinished_is_kept_and_named(office):
    unrun = Call("pay", {}, {"task_id": "T-7"}, identity="pay").packet("unrun")
    office.push(email("waiting", **THEIRS), email("running", **THEIRS), unrun)
    office.digest()
    for name in ("running", "unrun"):
        office.click("1 ·", name)
    step(office, "running", "claim")
    done = data("prune", "--task", "T-7", "--yes")
    assert (done["packets"], done["pending"], done["unfinished"]) == (0, ["waiting"], ["running", "unrun"])
    assert "Backups" in str(done["beyond_reach"])
    assert data("prune", "--task", "T-7", "--yes", "--force")["unfinished"] == ["running"]


def test_an_erasure_that_is_cut_off_is_finished_by_the_next(office, monkeypatch):
    live(office)
    monkeypatch.setattr(pruning, "_BATCH", 1)
    for batches in range(1, 20):
        left = iter(range(batches))
        monkeypatch.setattr(
            "asklater.cli.prune.progress", lambda left=left: lambda *_: next(left, None) is not None or stop()
        )
        if run("prune", "--label", "customer=c-7", "--yes").exit_code == 0:
            break
    office.settle()
    assert batches > 2 and traces(office, "ZED") == set() and data("verify")["ok"]


def stop():
    raise KeyboardInterrupt


def test_only_a_quoting_events_detail_can_be_erased(office):
    live(office)
    audit, resolved = (
        tables.audit,
        next(each for each in office.rows(tables.audit) if each.event == "resolved"),
    )
    own = audit.update().where(audit.c.seq == resolved.seq)
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), office.context.database.write() as db:
        db.execute(own, {"detail": None, "erased": "0", "actor": "someone"})
    with office.context.database.write() as db:
        db.execute(own, {"detail": None, "erased": detail_hash(resolved.detail)})
    assert data("verify")["first_bad_event"] == resolved.seq


def test_a_retention_prunes_by_itself_and_by_default_nothing_goes(office):
    live(office)
    office.pass_time(days=100)
    pruning.keep_to_retention(office.context)
    assert {"packets", "audit"} <= traces(office, "ZED")
    office.open(retention="90 days")
    office.pass_time(days=100)
    office.drain()
    pruning.keep_to_retention(office.context)
    assert traces(office, "ZED") <= {"Redis", "Slack"} and data("verify")["ok"]
