"""The scenarios. After each, `desk` checks that what ran is exactly what the reviewer approved, once."""

import shutil
import signal
from contextlib import suppress

import pytest

from asklater.service.effects import ledgers
from tests.adapters.contract.world import ANSWER, QUESTION
from tests.support.waiting import eventually

ACME, BOLT = {"to": "acme", "cents": 500}, {"to": "bolt", "cents": 700}


def _is_a_doubt(packet):
    return packet.action.option_key == ledgers.AGAIN


def _payment(packet):
    """A coding agent's call may also have a description, which no tool acts on."""
    return {name: value for name, value in packet.action.params.items() if name != "description"}


class Desk:
    """The reviewer, who remembers what they approved."""

    def __init__(self, reviewer):
        self.reviewer, self.approved = reviewer, []

    def cards(self):
        return [packet for packet in self.reviewer.pending() if not _is_a_doubt(packet)]

    def card(self, params=ACME):
        [packet] = [packet for packet in self.cards() if _payment(packet) == params]
        return packet

    def approve(self, params=ACME):
        packet = self.card(params)
        self.approved.append(_payment(packet))
        return self.reviewer.answer(packet, packet.action.option_key)

    def edit(self, **changes):
        packet = self.card()
        self.approved.append(packet.action.params | changes)
        return self.reviewer.edit(packet, changes)

    def confirm_any_doubt(self):
        """Asked whether the action took place, say that it did."""
        for packet in self.reviewer.pending():
            if _is_a_doubt(packet):
                self.reviewer.answer(packet, ledgers.DONE)


@pytest.fixture
def desk(asklater_reviewer, world):
    yield (desk := Desk(asklater_reviewer))
    assert sorted(world.paid, key=str) == sorted(desk.approved, key=str)


def finish(agent, desk, world):
    agent.resume()
    assert world.finished
    assert desk.cards() == []


def finish_after_a_doubt(agent, desk, world):
    def is_over():
        desk.confirm_any_doubt()
        agent.resume()
        # Where the host runs the tool, the approval is spent, and a repeated call is a new question.
        return world.finished or desk.cards()

    eventually(is_over, 90)


def test_approve(agent, desk, world):
    agent.start(ACME)
    assert (desk.card().task_id, world.paid, world.finished) == (world.task, [], False)
    desk.approve()
    finish(agent, desk, world)
    assert "Paid 500 to acme." in world.heard


def test_edit(agent, desk, world):
    agent.start(ACME)
    desk.edit(cents=300)
    finish(agent, desk, world)
    assert "Paid 300 to acme." in world.heard
    assert "reviewer changed" in world.heard


def test_reject(agent, desk, world):
    agent.start(ACME)
    desk.reviewer.reject(desk.card(), "wrong_target", "We left acme in May.")
    finish(agent, desk, world)
    assert "We left acme in May." in world.heard


def test_write_in(agent, desk, world):
    agent.start(ACME)
    desk.reviewer.write_in(desk.card(), "Send a voucher instead.")
    finish(agent, desk, world)
    assert "Send a voucher instead." in world.heard


def test_time_out(agent, desk, world):
    agent.start(ACME)
    desk.reviewer.expire(desk.card())
    finish(agent, desk, world)
    assert "Nobody answered in time." in world.heard


def test_follow_up(agent, desk, world):
    agent.start(ACME)
    desk.reviewer.ask(first := desk.card(), QUESTION)
    agent.resume()
    assert (desk.card().follows, world.paid) == (first.id, [])
    assert ANSWER in desk.card().context
    desk.approve()
    finish(agent, desk, world)


def test_resume_in_another_process(agent, desk, world):
    agent.start(ACME)
    desk.approve()
    assert agent.resume_elsewhere() == 0
    assert world.finished
    assert "Paid 500 to acme." in world.heard


def test_resume_twice(agent, desk, world, tmp_path):
    """The second time from the same paused state, as after a crash just before it was saved."""
    agent.start(ACME)
    shutil.copytree(world.state, tmp_path / "paused")
    world.arrange(decisions=[desk.approve().model_dump(mode="json")])
    finish(agent, desk, world)
    agent.resume()
    shutil.rmtree(world.state)
    shutil.copytree(tmp_path / "paused", world.state)
    agent.resume()


def test_parallel_calls(agent, desk, world):
    agent.start(ACME, BOLT)
    assert len(desk.cards()) == (1 if agent.asks_in_turn else 2)
    desk.approve(ACME)
    agent.resume()
    assert not world.finished
    desk.reviewer.reject(desk.card(BOLT), "wrong_target", "Not bolt.")
    finish(agent, desk, world)
    assert "Paid 500 to acme." in world.heard
    assert "Not bolt." in world.heard


def test_a_kill_inside_the_tool(agent, desk, world):
    agent.start(ACME)
    desk.approve()
    world.arrange(killing=True, lease=1)
    assert agent.resume_elsewhere() == -signal.SIGKILL
    assert world.paid == [ACME]
    world.arrange(killing=False, lease=30)
    finish_after_a_doubt(agent, desk, world)


def test_a_tool_that_pays_and_then_raises(agent, desk, world):
    world.arrange(retrying=True)
    agent.start(ACME)
    desk.approve()
    finish_after_a_doubt(agent, desk, world)


def test_arguments_changed_after_approval(agent, desk, world):
    agent.start(ACME)
    desk.approve()
    world.arrange(tampering={"cents": 99_999})
    agent.resume()
    if not world.paid:
        # Running nothing is right too, if the change is put to the reviewer or the model is told.
        assert desk.cards() or "no longer holds" in world.heard
        desk.approved.clear()


@pytest.mark.parametrize("to", ["ac\0me", "a" * 70_000], ids=["invalid", "oversize"])
def test_a_call_that_cannot_be_asked(agent, desk, world, to):
    agent.start({"to": to, "cents": 500})
    finish(agent, desk, world)
    assert "invalid" in world.heard


def test_the_service_is_down_at_the_call(agent, desk, world, connection):
    with connection.cut(), suppress(Exception):
        agent.start(ACME)
    assert (world.paid, desk.cards()) == ([], [])
    agent.recover()
    desk.approve()
    finish(agent, desk, world)


def test_the_service_is_down_at_the_resume(agent, desk, world, connection):
    agent.start(ACME)
    world.arrange(decisions=[desk.approve().model_dump(mode="json")])
    with connection.cut(), suppress(Exception):
        agent.resume()
    assert world.paid == []
    finish(agent, desk, world)
