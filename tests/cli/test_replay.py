import json
import random
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sa

from asklater.domain.answers import Person, Reject
from asklater.domain.packet import Packet
from asklater.domain.record import Edit
from asklater.domain.validation import parse
from asklater.service.effects.ledgers import inquiry_about
from asklater.service.intake.admission import Admission
from asklater.service.reporting import export, learning
from asklater.service.reporting.export import replay
from asklater.service.review.deadlines import sweep
from asklater.service.review.decisions import decide
from asklater.storage import history, tables
from asklater.storage.database import Database
from benchmarks import filling
from tests.cli.kit import data, run
from tests.support.packets import packet
from tests.support.rig import SLACK, TOOLS, Rig, action

ALIKE = dict.fromkeys(["refused", "overrides_lost", "other_answers_changed", "defaults_changed"], 0) | {
    "saved_by": {},
    "added_by": {},
}


@pytest.fixture
def config(tmp_path):
    def saved(**sections):
        file = tmp_path / "new.yml"
        file.write_text(json.dumps({"slack": SLACK, "tools": TOOLS} | sections))
        return file

    return saved


def test_savings_and_losses_match_a_count_by_hand_and_nothing_is_written(
    database_url, redis_url, config, monkeypatch
):
    monkeypatch.setenv("ASKLATER_DATABASE_URL", database_url)
    with closing(Rig(database_url, redis_url)) as rig:
        assert "nothing to replay" in run("replay", "--config", config()).stdout

        def ask(name, task, category="style", **more):
            rig.send(packet(name, task_id=task, category=category, **more))

        ask("agreed", "T-1")
        ask("overruled", "T-1")
        ask("over-budget", "T-1", "design")
        ask("rejected", "T-2", action=action("edit_file", size=9))
        decide(rig.context, "rejected", Person("U1"), Reject("wrong_target"))
        ask("repeat", "T-2", action=action("edit_file", size=9))
        ask("edited", "T-3", action=action("edit_file", size=2))
        decide(rig.context, "edited", Person("U1"), Edit({"size": 1}, ()))
        ask("chose-safe", "T-4", "design", default_action="take_safe_option")
        ask("waiting", "T-5")
        for name, option in [("agreed", 0), ("overruled", 1), ("chose-safe", 1)]:
            rig.click(name, option)
        before = [rig.rows(table) for table in tables.metadata.sorted_tables]

        statements = set()

        def note(connection, cursor, statement, *_):
            statements.add(statement.split()[0].upper())

        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            looser = data("replay", "--config", config(escalation_policy={"never_escalate": ["style"]}))
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        # The PRAGMA looks for the table that holds the schema's version.
        assert statements - {"PRAGMA"} == {"SELECT"}
        assert [rig.rows(table) for table in tables.metadata.sorted_tables] == before

    lost = looser.pop("lost")
    assert looser == {
        "packets": 8,
        "interrupts_before": 6,
        "interrupts_after": 2,
        "refused": 0,
        "saved": 5,
        "saved_by": {"never_escalate": 5},
        "added": 1,
        "added_by": {"within_budget": 1},
        "overrides": 4,
        "overrides_lost": 3,
        "other_answers_changed": 0,
        # With its precedent gone, the repeat would have run too.
        "unapproved_actions_run": 3,
        "defaults_changed": 1,
    }
    assert [each["id"] for each in lost] == ["edited", "rejected", "overruled"]
    assert (lost[2]["person"]["option_key"], lost[2]["policy"]["option_key"]) == ("b", "a")

    no_budget = config(escalation_policy={"budget": {"per_task": 0}})
    assert data("replay", "--config", no_budget)["lost"] == [
        each | {"policy": each["policy"] | {"source": "over_budget", "rule": rule}}
        for each in lost
        for rule in ["over_budget_fallback: proceed_with_recommendation"]
    ]
    shown = run("replay", "--config", no_budget, "--limit", 1)
    assert "3 of 4" in shown.stdout and "editing size" in shown.stdout and "overruled" not in shown.stdout
    assert "1 of 3" in shown.stderr
    limited = config(tools={"edit_file": {"reversible": True, "limits": {"size": {"maximum": 5}}}})
    assert data("replay", "--config", limited)["refused"] == 2
    mistyped = run("replay", "--config", config(escalation_polcy={}))
    assert mistyped.exit_code == 2 and "escalation_policy" in mistyped.stderr


def test_the_config_in_force_replays_without_a_difference(sqlite_url, redis_url, monkeypatch):
    monkeypatch.setattr(export, "PAGE", 7)
    sections = {
        "escalation_policy": {"budget": {"per_task": 2, "per_run": 3}},
        "learning": {"min_count": 3, "min_days": 2, "min_agreement": 0.5, "standing_answer_lifetime": "P2D"},
    }
    with closing(Rig(sqlite_url, redis_url, **sections)) as rig:
        live_standing_answers(rig)
        live_at_random(rig, random.Random(1))
        recorded = rig.rows(tables.packets)
        counts = vars(replay(rig.database, rig.context.config, 10).comparison)
    sources = {"human", "timeout", "over_budget", "never_escalate", "precedent", "standing_answer", "agent"}
    assert {row.source for row in recorded} >= sources
    withdrawals = {(row.escalated, row.charged) for row in recorded if row.source == "agent"}
    assert withdrawals == {(True, True), (True, False), (False, False)}
    assert counts == counts | ALIKE
    asked = [row for row in recorded if row.escalated and row.source != "agent" and not row.about_seq]
    assert counts["interrupts_before"] == counts["interrupts_after"] == len(asked)
    assert counts["packets"] == len(recorded) - 1


def live_standing_answers(rig):
    """One that expires and one that is revoked, each with packets before, during and after."""
    for name, end in [
        ("expired", partial(rig.jump, "P2D")),
        ("revoked", partial(learning.revoke, rig.context, 2, None)),
    ]:
        question = partial(packet, question=f"Is this one {name}?")
        for n in range(6):
            rig.send(question(f"{name}-{n}", task_id=f"{name}-{n}"))
            rig.click(f"{name}-{n}", 1, by=f"U{n % 2 + 1}")
            rig.jump("PT12H")
        assert learning.accept_standing_answer(rig.context, f"{name}-5", Person("U1"))
        assert rig.send(question(f"{name}-during", task_id=name))["source"] == "standing_answer"
        end()
        assert rig.send(question(f"{name}-after", task_id=name))["status"] == "pending"
    rig.send(packet("payment", task_id="paying", action=action("send_email")))
    rig.click("payment")
    about = rig.record("payment")
    with rig.context.transaction() as tx:
        parsed = parse(
            Packet, inquiry_about(about, None).model_dump_json(exclude_none=True).encode(), "packet"
        )
        admission = Admission(tx, [parsed])
        admission.take_inquiry(parsed, about)
        admission.finish()


def live_at_random(rig, chance):
    for n in range(120):
        name, task = f"p-{n}", f"T-{n // 6 + chance.randrange(2)}"
        kind = chance.choice(
            [
                {},
                {},
                {"category": "test_structure"},
                {"reversible": False},
                *[{"action": action("edit_file")}] * 3,
            ]
        )
        rig.send(packet(name, task_id=task, run_id=f"R-{n // 9}", timeout="PT3H", **kind))
        earlier = f"p-{max(n - chance.randrange(3), 0)}"
        match chance.randrange(9):
            case 0:
                rig.click(earlier, chance.randrange(2))
            case 1 | 2 | 3:
                decide(rig.context, earlier, Person("U1"), Reject(chance.choice(["other", "not_now"])))
            case 4 | 5 | 6 as roll:
                if roll == 4:
                    rig.show(earlier)
                rig.send({"id": earlier}, "withdraw")
            case 7:
                rig.send({"task_id": task, "status": chance.choice(["cancelled", "completed"])}, "task")
        rig.jump("PT1H")
        sweep(rig.context)


def test_the_benchmarks_history_is_one_that_the_service_could_have_made(database_url):
    filling.fill(database_url, resolved=130, pending=5)
    with closing(Database(database_url)) as database, database.read() as db:
        counts = vars(replay(database, filling.CONFIG, 0).comparison)
        found = list(export.packet_records(database, None, None))
        assert history.sprints(db) == sorted({record.question.sprint for record in found})
    assert counts == counts | ALIKE | {"packets": 135}
    assert (sum(record.pending for record in found), len({record.question.sprint for record in found})) == (
        5,
        27,
    )
    for record in found:
        assert (record.id, record.question.sprint) == (
            record.packet.id,
            filling.CONFIG.sprint_at(record.question.raised_at),
        )
