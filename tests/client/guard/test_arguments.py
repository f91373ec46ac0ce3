"""What the reviewer saw is what runs, and what they couldn't see reaches the tool as it was given."""

import itertools

import pytest
from pydantic import BaseModel, Field, SecretStr

from asklater import NotPerformed, Worker, guard
from asklater.client.guard import branches
from tests.client.guard.kit import parks, replay
from tests.support.waiting import eventually

STARS = "*" * 10


class Login(BaseModel, strict=True):
    user: str = Field(alias="userName")
    password: SecretStr
    region: str = Field("eu", exclude=True)


def login(user="ann", password="hunter2", **more):
    return Login(userName=user, password=SecretStr(password), **more)


@guard
def connect(logins: list[Login]):
    return [(each.user, each.password.get_secret_value(), each.region) for each in logins]


def shown(*users):
    return {"logins": [{"userName": user, "password": STARS} for user in users]}


@pytest.mark.parametrize(
    "edit, used",
    [
        (shown("amy", "bob"), [("amy", "one", "us"), ("bob", "two", "eu")]),
        (shown("bob"), [("bob", "two", "eu")]),
        (shown("bob", "ann"), [("bob", "two", "eu"), ("ann", "one", "us")]),
    ],
)
def test_an_edit_keeps_the_secrets_beside_it(client, approve, edit, used):
    logins = [login("ann", "one", region="us"), login("bob", "two")]
    approve(parks(client, connect, logins), params=edit)
    assert replay(client, connect, logins) == used


def test_asterisks_never_stand_in_for_a_secret(client, approve):
    approve(parks(client, connect, [login()]), params=shown("ann", "eve"))
    with pytest.raises(NotPerformed, match="asterisks"):
        replay(client, connect, [login()])


def test_calls_that_differ_only_in_what_is_hidden_are_different(client):
    variants = [login(), login(password="other"), login(region="us"), login()]
    ids = [parks(client, connect, [each]) for each in variants]
    assert len(set(ids)) == 3 and ids[0] == ids[3]


def test_a_call_with_a_secret_finds_the_packet_of_the_first_release(client, approve, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(branches, "hidden_digest", lambda *_: None)
        approve(parks(client, connect, [login()]))
    assert replay(client, connect, [login()]) == [("ann", "hunter2", "eu")]


def test_a_parameter_added_while_parked_is_asked_about(client, live_rig, approve):
    @guard(tool="send")
    def before(to: str): ...

    @guard(tool="send")
    def after(to: str, bcc: str = "all"):
        return bcc

    approve(first := parks(client, before, "a"))
    second = parks(client, after, "a")
    assert second != first and live_rig.record(second).params == {"to": "a", "bcc": "all"}
    approve(second)
    assert replay(client, after, "a") == "all"


def test_an_invalid_call_whose_wording_varies_is_refused_once(client):
    wordings, refusals = itertools.count(), []

    @guard(question=lambda: f"Try {next(wordings)}?", timeout="soon")
    def send(to: str): ...

    def work(decision=None):
        for to in "ab":
            with pytest.raises(NotPerformed, match="timeout") as refusal:
                replay(client, send, to)
            refusals.append(refusal.value.status.revision)

    work()
    worker = Worker(work)
    eventually(lambda: worker.drain() == 0 and len(refusals) == 6)
    assert set(refusals) == {1}
