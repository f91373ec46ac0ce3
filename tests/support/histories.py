"""Past decisions, from which figures and suggestions are drawn."""

from datetime import timedelta
from itertools import count

from asklater.domain.answers import Choose, Person, Ref, Reject
from asklater.domain.record import Edit
from asklater.service.reporting import learning
from asklater.service.review import decisions
from tests.support.office import REVIEWER, SECOND
from tests.support.packets import packet
from tests.support.rig import action

U1 = Person("U1")
LOW = {"option_key": "a", "confidence": "low", "reason": "A guess"}
NUMBERS = count()


def ask(office, **changes):
    name = f"q-{next(NUMBERS)}"
    return office.send(packet(name, task_id=name, **changes))


def answer_often(office, option=1, days=3, reviewers=(REVIEWER, SECOND), each=2, bulk=False, **changes):
    for _ in range(days):
        office.now += timedelta(days=1)
        for person in map(Person, reviewers * each):
            record = decisions.look(office.context, ask(office, **changes)["id"], person).record
            if bulk:
                decisions.accept_routine(office.context, [Ref.of(record)], person)
            else:
                decisions.decide(office.context, record.id, person, Choose(option))


def live_a_sprint(rig):
    """Ten escalations that stand, one withdrawn, and two automatic decisions, for four completed tasks."""

    def ask(name, **changes):
        rig.send(packet(name, **{"task_id": name} | changes))

    def step(name, what, **more):
        rig.send({"id": name, "step": what, "holder": "w"} | more, "effect")

    ask("agreed", urgent=True, urgent_reason="Now")
    ask("overridden", recommendation=LOW, raised_by="planner")
    ask("bulk")
    ask("edited", action=action("send_email", to="a"))
    ask("approved", action=action("send_email", to="b"))
    ask("rejected", action=action("send_email", to="c"), recommendation=LOW)
    ask("unseen", timeout="PT30M")
    ask("seen", timeout="PT2H", default_action="abort_branch")
    ask("pending", timeout="P60D")
    ask("withdrawn")
    ask("styled", category="naming_and_style")
    ask("first", task_id="agreed", timeout="PT3H")
    ask("over", task_id="agreed")
    rig.show("seen")
    rig.send({"id": "withdrawn"}, "withdraw")
    answers = [
        lambda: rig.click("agreed"),
        lambda: rig.click("overridden", 1),
        lambda: decisions.accept_routine(rig.context, [Ref.of(rig.record("bulk"))], U1),
        lambda: decisions.decide(rig.context, "edited", U1, Edit({"to": "z"})),
        lambda: rig.click("approved"),
        lambda: decisions.decide(rig.context, "rejected", U1, Reject("other")),
    ]
    for answer in answers:
        rig.jump("PT100S")
        answer()
    learning.flag_other_tab(rig.context, Ref.of(rig.record("overridden")), U1)
    learning.grade(rig.context, Ref.of(rig.record("styled")), U1, "right")
    learning.grade(rig.context, Ref.of(rig.record("over")), U1, "wrong")
    for name, last in (("edited", ["fail"]), ("approved", ["unclear", "unknown"])):
        for what in ("claim", *last):
            step(name, what, run=int(what != "claim"))
    step("agreed", "resumed")
    step("overridden", "resumed", run=2)
    step("bulk", "resumed")
    step("rejected", "gave_up")
    rig.tick("PT4H")
    for task in ("agreed", "bulk", "seen", "other", "agreed"):
        rig.send({"task_id": task, "status": "completed"}, "task")
    rig.send({"task_id": "abandoned", "status": "cancelled"}, "task")
