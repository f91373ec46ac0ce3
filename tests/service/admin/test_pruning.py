import json

import pytest

from asklater import Client
from asklater.blocks.card import card
from asklater.blocks.frame import Frame
from asklater.blocks.modals import whole_packet
from asklater.bot.controls import MENU
from asklater.domain.answers import Person, Ref, Reject, Verdict, WriteIn
from asklater.domain.decision import params_fingerprint
from asklater.domain.record import Edit
from asklater.service.admin import pruning
from asklater.service.admin.keys import add_key
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.notify.digests import owed
from asklater.service.reporting import learning
from asklater.service.review import decisions
from asklater.storage import precedents, tables
from tests.cli.kit import data, run
from tests.support.actions import email, leave_unclear, step
from tests.support.packets import packet
from tests.support.rig import SLACK, TOOLS, LiveRig, pick

PRUNE = ("prune", "--older-than", "P30D")
PAID = email("paid", context="SECRET", resume={"state": "SECRET"}, extra="SECRET", plan_version=2)
UNLIMITED = {"budget": "unlimited"}


def a_past_week(rig):
    urgent = packet("urgent", question="SECRET?", urgent=True, urgent_reason="SECRET", category="Naming")
    rig.send_all([PAID, email("unused", "SECRET-2"), email("refused", "SECRET-3"), urgent])
    rig.send({"id": "broken", "resume": "SECRET"})
    rig.tick("PT1H")
    rig.deliver()
    decisions.decide(rig.context, "paid", Person("U1"), Edit({"to": "SECRET-4"}, ()))
    decisions.decide(rig.context, "refused", Person("U1"), Reject("wrong_target", "SECRET"))
    rig.click("unused")
    rig.click("urgent", option=1)
    step(rig, "paid", "claim")
    step(rig, "paid", "commit", run=1, result="SECRET")
    rig.send(email("repeated", "SECRET-3"))
    with rig.database.write() as db:
        db.execute(tables.outbox.delete().where(tables.outbox.c.destination == "slack"))


def test_the_text_goes_and_every_figure_stays(start_long_ago, database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "_BATCH", 3)
    rig = start_long_ago(database_url)
    a_past_week(rig)
    limited = TOOLS | {"send_*": {"limits": {"to": {"type": "string"}}}}
    policy = {"budget": {"per_task": 0}, "must_escalate": []}
    config = {"slack": SLACK, "tools": limited, "escalation_policy": policy}
    (other := tmp_path / "other.yml").write_text(json.dumps(config))

    def figures():
        rows = map(json.loads, run("export").stdout.splitlines())
        text = ("question", "note", "params", "packet")
        replayed = {
            name: value
            for name, value in data("replay", "--config", other).items()
            if type(value) is not list
        }
        return data("metrics"), replayed, [{k: v for k, v in row.items() if k not in text} for row in rows]

    before, status, button = figures(), rig.status("paid"), Ref.of(rig.record("paid"))
    assert (len(before[2]), before[1]["overrides_lost"]) == (5, 3)
    planned = data(*PRUNE, "--dry-run")
    assert run(*PRUNE, input="n\n").exit_code == 1
    assert "SECRET" in run("export").stdout
    done = data(*PRUNE, "--yes")
    for counts in (planned, done):
        assert [counts[name] for name in ("packets", "refusals", "threads", "digests", "kept")] == [
            5,
            1,
            2,
            1,
            0,
        ]
    assert figures() == before
    assert data(*PRUNE, "--yes")["packets"] == 0
    holding = [
        name
        for name, table in tables.metadata.tables.items()
        if "SECRET" in str([*map(tuple, rig.rows(table))])
    ]
    assert (holding, rig.rows(tables.cards)) == ([], [])

    assert "[pruned]" in run("show", "paid").stdout
    assert run("redeliver", "paid").exit_code == 1
    assert rig.send({}, "precedents")["precedents"] == []
    frame = Frame(rig.context.config, rig.now, MENU)
    assert "Edited and approved" in str(card(rig.view("paid"), frame))
    assert "[pruned]" in str(whole_packet(rig.view("paid"), frame))
    assert decisions.look(rig.context, button, Person("U1")).verdict is Verdict.ALREADY_DECIDED
    with rig.database.read() as db:
        assert owed(db, rig.context.config, rig.now) == []

    # In another order of keys, so that only the stored content key can match.
    repeat = rig.send(dict(reversed(PAID.items())))
    del status["resume"]
    texts = dict.fromkeys(["params", "warnings", "question", "chosen"])
    assert repeat | texts == status | texts and repeat["question"] == "[pruned]"
    assert rig.send(PAID | {"context": "Other"})["status"] == "invalid"
    claim = step(rig, "paid", "claim", params_fingerprint=params_fingerprint(PAID["action"]["params"]))
    assert (claim["effect"]["state"], claim["turn"]) == ("committed", None)
    # By this clock its approval is still fresh.
    claim = step(rig, "unused", "claim")
    assert (claim["effect"]["state"], claim["turn"]) == ("stale", None)
    assert rig.send(email("again", "SECRET-3"))["source"] == "precedent"
    assert not rig.record("again").question.pruned


def test_what_is_still_needed_is_kept(start_long_ago, sqlite_url):
    rig = start_long_ago(sqlite_url, escalation_policy=UNLIMITED)
    needed = ["asked", "running", "dead", "example"]
    rig.send_all([*(email(id, id) for id in needed), packet("waiting"), packet("over")])
    rig.tick("PT1H")
    for id in [*needed, "over"]:
        rig.click(id)
    question = leave_unclear(rig, "asked")
    step(rig, "running", "claim")
    step(rig, "dead", "gave_up")
    rule = {"route": "default", "question_key": "q", "option_key": "a", "accepted_by": "U1"}
    with rig.database.write() as db:
        times = {"accepted_at": rig.now, "expires_at": rig.now.replace(year=2999)}
        precedents.add_standing_answer(db, example_seq=rig.record("example").seq, **rule, **times)
        db.execute(tables.outbox.delete().where(tables.outbox.c.destination == "slack"))
    done = data(*PRUNE, "--yes")
    assert [done[name] for name in ("packets", "kept", "threads", "digests")] == [1, 4, 0, 0]
    assert [id for id in [*needed, question, "waiting", "over"] if rig.record(id).question.pruned] == ["over"]


def test_an_agent_that_starts_over_runs_nothing_again(start_long_ago, sqlite_url, redis_url):
    a_past_week(start_long_ago(sqlite_url))
    assert data(*PRUNE, "--yes")["packets"] == 5
    calls = []
    with LiveRig(sqlite_url, redis_url, tools=TOOLS), Client(redis_url) as client:
        assert client.ask(PAID).approved
        meant = {"tool": "send_email", "params": PAID["action"]["params"], "plan_version": 2}
        effect = client.perform("paid", lambda *call: calls.append(call), **meant)
    assert (effect.state, effect.result, calls) == ("committed", None, [])


def test_a_pruned_answer_supports_no_suggestion(start_long_ago, sqlite_url):
    rig = start_long_ago(sqlite_url, escalation_policy=UNLIMITED)
    for n in range(12):
        rig.send(packet(f"p-{n}"))
        rig.click(f"p-{n}", by=f"U{n % 2 + 1}")
        rig.jump("PT8H")
    rig.drain()
    assert learning.suggestions(rig.context)
    assert run(*PRUNE, input="y\n").exit_code == 0
    assert learning.suggestions(rig.context) == []


@pytest.mark.parametrize(("age", "why"), [("6d", "at least 7 days"), ("P3M", "days or weeks")])
def test_an_age_that_is_short_or_unclear_is_refused(age, why):
    result = run("prune", "--older-than", age)
    assert (result.exit_code, why in result.stderr) == (2, True)


def test_an_answer_that_no_worker_has_taken_is_kept_and_named(start_long_ago, sqlite_url):
    rig = start_long_ago(sqlite_url)
    add_key(rig.context, "coder")
    take_in(rig.context, [Incoming("packet", json.dumps(packet(pipeline="shop")).encode(), sender="coder")])
    decisions.decide(rig.context, "p-1", Person("U1"), WriteIn("Use the archive"))
    rig.drain()
    assert pick(data(*PRUNE, "--yes"), "packets", "unfinished") == (0, ["p-1"])
    assert rig.record().decision.note == "Use the archive"
