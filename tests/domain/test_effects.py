"""The ledger under messages that are repeated, late or lost, from callers that freeze or die anywhere."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from asklater.domain.judge import Refuse
from asklater.domain.ledger import EffectStep, Ledger
from asklater.domain.phases import UNDER_WAY, Phase, check_move
from asklater.domain.reasons import Reason

CHOICES = {
    "granted": ["begin"] * 8 + ["release", "stale"],
    "running": ["unclear"] * 8 + ["fail", "commit"],
    "checking": ["absent"] * 6 + ["unknown"] * 2 + ["commit"],
}
picks = st.integers(0, 59)


@dataclass
class Caller:
    """One call of `perform`. A frozen or dead one is one that the story doesn't pick."""

    name: str
    doing: str = "waiting"
    run: int = 0
    granted: int = 0
    awaits: EffectStep | None = None


class Story(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.ledger, self.now, self.obstacle = Ledger(), datetime(2030, 1, 1, tzinfo=UTC), None
        self.callers, self.sent = {}, []
        self.begun, self.cleared = set(), set()  # runs; cleared ones were found absent, or a person said so
        self.is_reported_done = self.is_parked = False

    def active(self):
        return [caller for caller in self.callers.values() if caller.doing in CHOICES]

    def send(self, caller, name, is_prompt):
        step = EffectStep(id="p-1", step=name, holder=caller.name, run=caller.run)
        self.sent.append(step)
        if name != "renew":
            caller.doing, caller.awaits = "waiting", None if name == "release" else step
        if is_prompt:
            self.deliver(step)

    def deliver(self, step):
        ledger, before = self.ledger, replace(self.ledger)
        ledger.advance(step, self.now, self.obstacle)
        check_move(before.state, ledger.state)
        self.is_reported_done |= step.step == "commit"
        if step.step == "absent":
            self.cleared.add(step.run)
        if ledger.runs != before.runs:
            assert self.obstacle is None and ledger.runs == before.runs + 1
            assert self.begun <= self.cleared
        if before.state in (Phase.FAILED, Phase.STALE):
            assert ledger.state in (before.state, Phase.COMMITTED)
        if before.state == Phase.ESCALATED:
            assert ledger.state not in (Phase.APPROVED, *UNDER_WAY)
        if ledger.is_awaited and ledger.state not in UNDER_WAY:  # the service wakes the branch
            ledger.is_awaited = self.is_parked = False
        if (caller := self.callers[step.holder]).awaits is step:
            self.answer(caller, step)

    def answer(self, caller, step):
        turn, caller.awaits = self.ledger.turn_of(caller.name), None
        if step.step != "stale" and turn == "reconcile":
            caller.doing, caller.run = "checking", self.ledger.runs
        elif step.step != "stale" and turn == "run" and self.ledger.runs > caller.run:
            caller.doing, caller.granted = "granted", self.ledger.runs
        elif turn is None:
            self.is_parked |= self.ledger.state in UNDER_WAY

    @precondition(lambda self: len(self.active()) < 3)
    @rule(is_prompt=st.booleans())
    def call(self, is_prompt):
        name = f"c{len(self.callers)}"
        self.send(self.callers.setdefault(name, Caller(name)), "claim", is_prompt)

    @precondition(active)
    @rule(who=picks, moves=st.integers(1, 6), luck=st.randoms(use_true_random=True))
    def go_on(self, who, moves, luck):
        caller = self.active()[who % len(self.active())]
        for _ in range(moves):
            if caller.doing in CHOICES:
                self.move(
                    caller, luck.choice(CHOICES[caller.doing]), luck.random() < 0.8, luck.random() < 0.2
                )

    def move(self, caller, name, is_prompt, renews):
        if renews:
            self.send(caller, "renew", False)
        if name == "begin":
            assert caller.granted not in self.begun
            caller.doing, caller.run = "running", caller.granted
            self.begun.add(caller.run)
        else:
            self.send(caller, name, is_prompt)

    @precondition(lambda self: self.sent)
    @rule(which=picks)
    def arrive(self, which):
        self.deliver(self.sent[-1 - which % len(self.sent)])

    @precondition(lambda self: self.ledger.lease_until)
    @rule(is_swept=st.booleans())
    def outlast_the_lease(self, is_swept):
        self.now += timedelta(seconds=61)
        if is_swept:
            self.ledger.lapse()
            self.is_parked = False

    @precondition(lambda self: self.ledger.state == Phase.ESCALATED)
    @rule()
    def a_person_says_again(self):
        self.cleared.add(self.ledger.runs)
        self.ledger.rest(Phase.APPROVED)
        self.ledger.absences = self.ledger.lapses = 0

    @precondition(lambda self: self.ledger.runs)
    @rule()
    def the_approval_ends(self):
        self.obstacle = Refuse(Reason.CANCELLED_SINCE)

    @invariant()
    def a_commit_is_kept_and_none_is_made_up(self):
        assert (self.ledger.state == Phase.COMMITTED) == self.is_reported_done

    @invariant()
    def a_parked_caller_has_something_to_wake_it(self):
        assert not self.is_parked or (self.ledger.is_awaited and self.ledger.state in UNDER_WAY)
        assert self.ledger.lease_until or self.ledger.state != Phase.EXECUTING
        assert (self.ledger.holder is None) == (self.ledger.lease_until is None)


TestStory = Story.TestCase
TestStory.settings = settings(max_examples=300, stateful_step_count=40, derandomize=True, deadline=None)
