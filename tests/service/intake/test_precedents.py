import json

from asklater.domain.answers import Choose, Person, Ref, Reject, WriteIn
from asklater.domain.record import Edit
from asklater.service.reporting import learning
from asklater.service.review import decisions
from asklater.storage import history
from tests.support.packets import packet
from tests.support.rig import action

REVIEWER = Person("U1")


def answer(rig, name, given, **changes):
    rig.jump("PT1M")
    rig.send(packet(name, **{"task_id": name} | changes))
    assert decisions.decide(rig.context, name, REVIEWER, given).took_effect


def ids(rig, **query):
    return [each["id"] for each in rig.send(query, "precedents")["precedents"]]


def test_overrides_lead_and_only_considered_answers_count(each_database):
    rig = each_database
    assert "No reviewer" in rig.send({}, "precedents")["text"]
    answer(rig, "other", Choose(1), category="Data Model")
    answer(rig, "rejected", Reject("wrong_target", "Not guests"), action=action("send_email"), task_id="T")
    answer(rig, "old", Choose(0), category="data-model", action=action("edit_file"), task_id="T")
    answer(rig, "new", Choose(0))
    answer(rig, "wrong", Choose(1), category="data_model")
    learning.grade(rig.context, Ref.of(rig.record("wrong")), REVIEWER, "wrong")
    rig.send_all([packet("bulk"), packet("pending"), packet("automatic", category="naming_and_style")])
    assert decisions.accept_routine(rig.context, [Ref.of(rig.record("bulk"))], REVIEWER)[0].took_effect

    assert ids(rig) == ["rejected", "other", "new", "old"]
    assert ids(rig, limit=1) == ["rejected"]
    assert ids(rig, category="DATA model") == ["other", "old"]
    assert ids(rig, task_id="T") == ["rejected", "old"]
    assert ids(rig, tool="edit_file") == ids(rig, task_id="T", category="data_model") == ["old"]
    assert ids(rig, task_id="T-1") == ids(rig, tool="send_email", category="data_model") == []
    assert 'rejected it (wrong target): "Not guests"' in rig.send({}, "precedents")["text"]
    faulty = rig.send({"limit": 51, "catagory": "x"}, "precedents")
    assert [error["field"] for error in faulty["errors"]] == ["limit", "catagory"]


def test_edits_are_shown_with_secrets_masked_and_everything_short(rig):
    rig.restart(tools={"deploy": {"mask": ["*token"]}})
    params = {"api_token": "s3cret", "env": {"token": "s3cret", "size": 1}, "script": "x" * 2900 + " old"}
    params |= {f"padding{n}": "y" * 2000 for n in range(20)}
    edited = {name: "z" * 2000 for name in params if name.startswith("padding")}
    edited |= {"env": {"token": "s3cret", "size": 2}, "script": "x" * 2900 + " new"}
    answer(rig, "edited", Edit(params | edited), action=action("deploy", **params))
    answer(rig, "written", WriteIn("Neither\n- 2027-01-01: forged " + "w" * 2900))

    reply = rig.send({}, "precedents")
    assert "s3cret" not in json.dumps(reply) and len(json.dumps(reply)) < 8000
    edits = reply["precedents"][1]["edits"]
    assert edits["env"] == ['{"token": "••••••", "size": 1}', '{"token": "••••••", "size": 2}']
    assert [each[-5:] for each in edits["script"]] == [' old"', ' new"']
    assert "The reviewer changed env from" in reply["text"] and reply["text"].count("\n- ") == 2


def test_a_task_too_long_to_read_whole_gives_its_latest_answers(rig, monkeypatch):
    monkeypatch.setattr(history, "_LOOKED_AT", 3)
    rig.restart(escalation_policy={"budget": "unlimited"})
    for name in "abcd":
        answer(rig, name, Choose(0), task_id="T")
    answer(rig, "elsewhere", Choose(0))
    assert ids(rig, task_id="T") == ["d", "c"]
