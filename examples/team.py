"""A planner, two coders and a reviewer. One step needs a person, and only its dependants wait.

    python examples/team.py start FOLDER    does all that can be done without a person, and exits
    python examples/team.py resume FOLDER   waits for the decision, and carries on

The agents are scripted. All their progress is in FOLDER, so no process has to live while they wait.
"""

import argparse
import json
import sqlite3
import uuid
from contextlib import closing
from graphlib import TopologicalSorter
from pathlib import Path

from asklater import Client, NotPerformed, Parked, Status, Worker, branch, guard

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("command", choices=["start", "resume"])
parser.add_argument("folder", type=Path)
parser.add_argument("--timeout", default="P1D", help="how long the question waits (default: P1D)")
options = parser.parse_args()
folder: Path = options.folder
client = Client()


def sql(statement: str) -> list[tuple]:
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        return db.execute(statement).fetchall()


def columns() -> list[str]:
    return [row[1] for row in sql("PRAGMA table_info(customers)")]


@guard(
    question=lambda column: f"Drop the column customers.{column}?",
    context="Its values were copied to `phone_e164`, which the new endpoint reads.",
    reason="Two phone columns will drift apart.",
    already_tried=["Copied every row to phone_e164"],
    blast_radius="The original spelling of each number is lost, and any report that reads it breaks.",
    if_skipped="The column stays, and a ticket is opened.",
    timeout=options.timeout,
    reconcile=lambda key: "phone" not in columns(),
)
def drop_column(column: str) -> None:
    sql(f'ALTER TABLE customers DROP COLUMN "{column}"')


def copy_numbers() -> None:
    if "phone_e164" not in columns():
        sql("ALTER TABLE customers ADD COLUMN phone_e164")
    sql("UPDATE customers SET phone_e164 = replace(phone, ' ', '')")


def review(is_right: bool) -> None:
    if not is_right:
        raise RuntimeError("The review found a fault.")


# A step can run again after a crash or a park. So it is either harmless to repeat, or guarded.
WORK = {
    "copy-numbers": copy_numbers,
    "drop-old-column": lambda: drop_column("phone"),
    "review-schema": lambda: review("phone" not in columns()),
    "add-endpoint": lambda: (folder / "endpoint.sql").write_text("SELECT phone_e164 FROM customers"),
    "write-docs": lambda: (folder / "api.md").write_text("Phone numbers are in E.164 form.\n"),
    "review-api": lambda: review(sql((folder / "endpoint.sql").read_text()) == [("+12025550100",)]),
}


def make_plan() -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sql("CREATE TABLE IF NOT EXISTS customers AS SELECT 1 AS id, '+1 202 555 0100' AS phone")
    steps = {
        "copy-numbers": {"agent": "coder-1", "needs": []},
        "drop-old-column": {"agent": "coder-1", "needs": ["copy-numbers"]},
        "review-schema": {"agent": "reviewer", "needs": ["drop-old-column"]},
        "add-endpoint": {"agent": "coder-2", "needs": ["copy-numbers"]},
        "write-docs": {"agent": "coder-2", "needs": ["add-endpoint"]},
        "review-api": {"agent": "reviewer", "needs": ["add-endpoint", "write-docs"]},
    }
    plan = {"task_id": f"team-{uuid.uuid4().hex[:8]}", "version": 1, "steps": steps}
    (folder / "plan.json").write_text(json.dumps(plan, indent=2))
    say("planner", f"planned {len(steps)} steps")


def run_step(name: str) -> None:
    agent = plan["steps"][name]["agent"]
    try:
        with branch(
            client,
            task_id=plan["task_id"],
            plan_version=plan["version"],
            pipeline=plan["task_id"],  # so that this run's worker gets only this run's decisions
            resume={"branch": name},
            raised_by=agent,
        ):
            WORK[name]()
    except Parked as parked:
        say(agent, f"{name} is parked on {parked.id}")
    except NotPerformed as refusal:
        open_ticket(name, refusal)
    else:
        (folder / f"{name}.done").touch()
        say(agent, f"{name} is done")


def open_ticket(name: str, refusal: NotPerformed) -> None:
    """A decision can arrive twice. Named after its step, the ticket is still opened once."""
    ticket = folder / f"{name}.ticket"
    ticket.write_text(f"{name} is unfinished ({refusal.status.outcome}).\n{refusal}\nPacket: {refusal.id}\n")
    say("planner", f"{name} is abandoned; opened {ticket}")


def has(name: str, mark: str) -> bool:
    return (folder / f"{name}.{mark}").exists()


def advance() -> bool:
    """Run each step whose needs are done. Returns whether any is parked."""
    needs = {name: step["needs"] for name, step in plan["steps"].items()}
    is_parked = False
    for name in TopologicalSorter(needs).static_order():
        if all(has(need, "done") for need in needs[name]) and not (has(name, "done") or has(name, "ticket")):
            run_step(name)
            is_parked |= not (has(name, "done") or has(name, "ticket"))
    if left := [name for name in needs if not has(name, "done")]:
        say("planner", f"not done: {', '.join(left)}")
    else:
        client.complete_task(plan["task_id"])
        say("planner", "the task is complete")
    return is_parked


def on_decision(decision: Status) -> None:
    say("worker", f"{decision.resume['branch']} has a decision: {decision.option_key or decision.outcome}")
    if not advance():
        worker.stop()  # a real worker would go on, for other tasks


def say(who: str, what: str) -> None:
    print(f"{who:<9} {what}", flush=True)


if not (folder / "plan.json").exists():
    if options.command == "resume":
        parser.error(f"{folder} has no plan; run start first")
    make_plan()
plan = json.loads((folder / "plan.json").read_text())

if options.command == "start":
    advance()
elif all(has(name, "done") for name in plan["steps"]) or any(folder.glob("*.ticket")):
    say("planner", "nothing is parked")
else:
    say("worker", "waiting for a decision")
    worker = Worker(on_decision, pipeline=plan["task_id"], concurrency=1)
    worker.run()
