"""The simulated team's work. Every sprint draws on the same mix, whatever the service has learned."""

from dataclasses import dataclass
from random import Random
from typing import Any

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
