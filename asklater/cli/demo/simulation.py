"""Six seeded sprints of a simulated team through the real service, for the demo's report."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from asklater.cli.output import say, warn
from asklater.cli.report import write_report
from asklater.domain.answers import Choose, Person, Ref
from asklater.domain.config import Config
from asklater.domain.view import View
from asklater.insights.reading import percent
from asklater.insights.suggestions import Advice
from asklater.insights.wording import Suggestion
from asklater.service.admin.configuring import adopt_config
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.notify.digests import open_due_digests
from asklater.service.outages import NoOutages
from asklater.service.reporting import learning
from asklater.service.reporting.metrics import summaries
from asklater.service.review.deadlines import sweep
from asklater.service.review.decisions import decide
from asklater.service.review.resolution import mark_shown
from asklater.service.transaction import Context
from asklater.service.views import view_of_post
from asklater.storage import messages, tables
from asklater.storage.database import Database
from asklater.storage.migrations import migrate

WORKING_DAYS = 10
TASKS_A_DAY = 3


@dataclass(frozen=True)
class Recurring:
    category: str
    question: str  # one without {task} recurs word for word
    options: tuple[str, ...]  # the agent recommends the first
    a_sprint: int
    override_chance: float
    confidence: str = "high"
    reversible: bool = True


_RECURRING = [
    Recurring("log_levels", "Log the retries of {task} as warnings?", ("Warnings", "Errors", "Debug"), 18, 0),
    Recurring("patch_upgrades", "Take the patch release that {task} needs?", ("Upgrade", "Stay"), 11, 0),
    Recurring("naming_and_style", "Name the module of {task} in the plural?", ("Plural", "Singular"), 6, 0),
    Recurring(
        "product_behaviour", "Which zone do exports use for times?", ("UTC", "The shop's"), 9, 0, "medium"
    ),
    Recurring("product_behaviour", "Do guests count as customers?", ("No", "Yes"), 4, 1, "medium"),
    Recurring(
        "product_behaviour", "What does {task} show when empty?", ("A hint", "Nothing"), 7, 0.4, "medium"
    ),
    Recurring("pricing_rules", "How does {task} round a discount?", ("Down", "Up", "To even"), 5, 0.9, "low"),
    Recurring(
        "data_removal", "Drop the table that {task} replaces?", ("Drop it", "Keep it"), 3, 0.3, "high", False
    ),
]


@dataclass(frozen=True)
class Scripted:
    packet: dict[str, Any]
    considered_answer: int  # the option that a careful reviewer picks


def sprint_of_work(number: int, chance: Random) -> list[dict[str, list[Scripted]]]:
    """For each working day, its tasks with their questions."""
    tasks: dict[str, list[Scripted]] = {f"SIM-{number}{n:02}": [] for n in range(WORKING_DAYS * TASKS_A_DAY)}
    names, kinds = list(tasks), [kind for kind in _RECURRING for _ in range(kind.a_sprint)]
    chance.shuffle(kinds)
    for kind in kinds:
        # The less busy of two, so that some tasks go over budget and most don't.
        task = min(chance.sample(names, 2), key=lambda name: len(tasks[name]))
        packet = _packet(kind, task, len(tasks[task]), chance.choice(["planner", "coder-a", "coder-b"]))
        is_overridden = chance.random() < kind.override_chance
        tasks[task].append(Scripted(packet, chance.randrange(1, len(kind.options)) if is_overridden else 0))
    return [{name: tasks[name] for name in names[day::WORKING_DAYS]} for day in range(WORKING_DAYS)]


def _packet(kind: Recurring, task: str, number: int, agent: str) -> dict[str, Any]:
    return {
        "id": f"{task}/{number}",
        "task_id": task,
        "raised_by": agent,
        "category": kind.category,
        "question": kind.question.format(task=task),
        "options": [{"key": text, "description": text, "consequence": "Simulated"} for text in kind.options],
        "recommendation": {
            "option_key": kind.options[0],
            "confidence": kind.confidence,
            "reason": "Simulated",
        },
        "already_tried": [],
        "blast_radius": "Simulated",
        "reversible": kind.reversible,
        "timeout": "PT8H",
        "default_action": "proceed_with_recommendation",
    }


SPRINTS = 6
_FIRST_MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
_OVERLOOKED = 0.04  # the share of cards that nobody answers


class Simulation:
    """A simulated team at work on the real service.

    With `accepts` it takes up suggestions each Friday. With `erratic`, reviewers pick options at random.
    """

    def __init__(
        self,
        database: Database,
        *,
        seed: int = 1,
        reviewers: Sequence[str] = ("U0SIMULATED1", "U0SIMULATED2", "U0SIMULATED3"),
        accepts: bool = True,
        erratic: bool = False,
        **sections: Any,
    ) -> None:
        self._seed, self._accepts, self._erratic = seed, accepts, erratic
        self._people, self._now = [Person(each) for each in reviewers], _FIRST_MONDAY
        self.offered: set[tuple[Advice, str]] = set()  # every suggestion that was ever made
        own = {
            "slack": {"channel": "C0SIMULATED", "reviewers": list(reviewers)},
            "digest": {"times": ["16:00"]},
            "sprints": {"start": _FIRST_MONDAY.date()},
        }
        self.context = Context(
            database, Config.model_validate(own | sections), lambda: self._now, NoOutages()
        )

    def run(self) -> "Simulation":
        migrate(self.context.database)
        adopt_config(self.context)
        chance = Random(self._seed)
        for sprint in range(SPRINTS):
            for number, tasks in enumerate(sprint_of_work(sprint + 1, chance)):
                week, weekday = divmod(number, 5)
                self._work(_FIRST_MONDAY + timedelta(weeks=2 * sprint + week, days=weekday), tasks)
                if weekday == 4:
                    self._consider_suggestions()
        return self

    def _work(self, midnight: datetime, tasks: dict[str, list[Scripted]]) -> None:
        questions = {each.packet["id"]: each for asked in tasks.values() for each in asked}
        self._now = midnight + timedelta(hours=13)
        self._send("packet", [each.packet for each in questions.values()])
        self._now = midnight + timedelta(hours=16)
        open_due_digests(self.context)
        for card in self._read_posts():
            self._answer(card, questions[card.id])
        self._now = midnight + timedelta(hours=22)
        sweep(self.context)
        self._send("task", [{"task_id": task, "status": "completed"} for task in tasks])

    def _send(self, field: str, batch: list[dict[str, Any]]) -> None:
        take_in(self.context, [Incoming(field, json.dumps(each).encode()) for each in batch])

    def _read_posts(self) -> list[View]:
        """In place of Slack: take the new messages from the outbox, and return their cards."""
        with self.context.reading() as tx:
            rows = tx.db.execute(tables.messages.select().where(tables.messages.c.ts.is_(None))).all()
            cards = [card for row in rows for card in view_of_post(tx, row).cards]
        with self.context.transaction() as tx:
            for row in rows:
                messages.change(tx.db, row.seq, ts=f"{row.seq}.0")
            mark_shown(tx, cards)
            tx.db.execute(tables.outbox.delete())
        return cards

    def _answer(self, card: View, question: Scripted) -> None:
        # Seeded by the card, so that it gets the same answer whichever other cards there are.
        chance = Random(f"{self._seed} {card.id}")
        self._now += timedelta(seconds=chance.randrange(20, 600))
        if chance.random() >= _OVERLOOKED:
            option = (
                chance.randrange(len(card.packet.options)) if self._erratic else question.considered_answer
            )
            decide(self.context, Ref.of(card), chance.choice(self._people), Choose(option))

    def _consider_suggestions(self) -> None:
        found = learning.suggestions(self.context, self._people[0])
        self.offered |= {(each.finding.advice, each.title) for each in found}
        # Advice to fix the spec is left, since the agents' behaviour mustn't change.
        while self._accepts and (
            offer := next((each for each in found if each.finding.advice != Advice.FIX_SPEC), None)
        ):
            if offer.finding.advice == Advice.NEVER_ESCALATE:
                self._apply_diff(offer)
            elif not learning.accept_standing_answer(self.context, Ref.of(offer.example), self._people[0]):
                raise RuntimeError(f"a suggestion was offered and then refused: {offer.title}")
            found = learning.suggestions(self.context, self._people[0])

    def _apply_diff(self, offer: Suggestion) -> None:
        """As the operator would: paste the added line into the config, and restart."""
        key, _, value = offer.to_paste.splitlines()[-1].removeprefix("+").partition(":")
        document = self.context.config.model_dump(mode="json", exclude_unset=True)
        document.setdefault("escalation_policy", {})[key.strip()] = json.loads(value)
        self.context = replace(self.context, config=Config.model_validate(document))
        adopt_config(self.context)


_NOTE = (
    "Simulated history: scripted agents and reviewers ran through the real service, "
    "and accepted its suggestions. No real team is measured here."
)


def show_history(folder: Path, report: Path | None) -> None:
    with closing(Database(f"sqlite:///{folder / 'simulated.sqlite3'}")) as database:
        context = Simulation(database).run().context
        first, *_, last = (each.figures for each in summaries(context))
        say(
            f"\nIn {SPRINTS} simulated sprints, a team that accepts the suggestions goes from "
            f"{first.escalations_per_task:.2f} escalations per task to {last.escalations_per_task:.2f}. "
            f"What is left needs a person, who corrects {percent(last.override_rate)} of it, "
            f"up from {percent(first.override_rate)}."
        )
        if report is None:
            say("Add --report FILE for its charts.")
            return
        try:
            write_report(context, report, _NOTE)
        except OSError as error:
            warn(f"Can't write the report to {report} ({error.strerror}). Give another --report.")
        else:
            say(f"Its report:\n\n    {report.resolve().as_uri()}\n")
