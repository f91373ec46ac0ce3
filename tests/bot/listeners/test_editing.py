"""Edit…"""

import http.server
import threading
from datetime import timedelta

import pytest

from asklater.sandbox import text_of
from asklater.service.review import edits
from asklater.storage import audit
from tests.support.forms import DRAFT, calling, fill_in, inputs, modal_text, pick
from tests.support.office import REVIEWER, SECOND


def test_an_edited_draft_is_what_runs_and_the_diff_is_kept(office):
    office.push(calling(dependent_steps=["update_crm", "bill"]))
    pick(office, "Edit…")
    body = DRAFT["body"].replace("900", "750 <!channel>")
    assert fill_in(office, {"body": body, "Steps that the agent should redo": ["bill"]}) == {}

    status = office.status()
    assert (status["approved"], status["edited"], status["invalidated_steps"]) == (True, True, ["bill"])
    assert status["params"] == DRAFT | {"body": body}
    assert office.slack.modal(REVIEWER) is None
    assert "900 → 750 <!channel>" in office.posted()
    assert "Edited and approved by" in office.posted()
    with office.context.database.read() as db:
        [edit] = [event for event in audit.history(db, 1) if event.event == "edited"]
    assert (edit.actor, edit.detail["diff"]) == (REVIEWER, {"body": {"from": DRAFT["body"], "to": body}})
    claim = office.send({"id": "p-1", "step": "claim", "holder": "w"}, "effect")
    assert claim["effect"]["params"]["body"] == body


TYPED = {
    "count": (3, "number_input", "4", 4),
    "rate": (1.5, "number_input", "2", 2.0),
    "huge": (10**20, "plain_text_input", str(10**21), 10**21),
    "dry_run": (True, "static_select", "false", False),
    "tier": ("gold", "static_select", "silver", "silver"),
    "zip": ("01234", "plain_text_input", "007", "007"),
    "note": ("x", "plain_text_input", "", ""),
    "tags": (["a"], "plain_text_input", '["a", {"b": null}]', ["a", {"b": None}]),
    "cc": (None, "plain_text_input", '"x"', "x"),
    "hidden": ("a\u202eb", "plain_text_input", '"ab"', "ab"),
}


def test_each_parameter_gets_a_fitting_input_and_keeps_its_type(office):
    params = {name: row[0] for name, row in TYPED.items()}
    schema = {
        "properties": {"tier": {"$ref": "#/$defs/Tier"}},
        "$defs": {"Tier": {"enum": ["gold", "silver"]}},
    }
    office.push(calling(params, schema=schema), calling(params, "untouched"))
    pick(office, "Edit…")
    assert [block["element"]["type"] for block in inputs(office).values()] == [r[1] for r in TYPED.values()]
    assert fill_in(office, {name: row[2] for name, row in TYPED.items()}) == {}
    assert repr(office.status()["params"]) == repr({name: row[3] for name, row in TYPED.items()})

    pick(office, "Edit…", "untouched")
    fill_in(office, {})
    assert (office.status("untouched")["params"], office.status("untouched")["edited"]) == (params, False)


def test_errors_stand_beside_their_fields_and_quote_no_secret(closed_office):
    office = closed_office.open(tools={"pay": {"mask": "token", "limits": {"amount": {"maximum": 500}}}})
    params = {"to": "acct-1", "amount": 5, "tags": [], "more": {}, "auth": {"token": "s3cret"}}
    rules = {"to": {"pattern": "^acct-"}, "auth": {"type": "string"}}
    office.push(calling(params, tool="pay", schema={"properties": rules}))
    pick(office, "Edit…")
    assert "auth" not in inputs(office) and "s3cret" not in str(office.slack.modal(REVIEWER))
    errors = fill_in(office, {"to": "me", "amount": "501", "tags": "[NaN]", "more": "[]"})
    assert "must match the pattern ^acct-" in errors["to"] and "auth: must be of type" in errors["to"]
    assert errors["amount"] == "This must be at most 500 (the operator's limit)."
    assert "finite" in errors["tags"] and "must stay an object" in errors["more"]
    assert "s3cret" not in str(errors)
    assert office.status()["status"] == "pending"


def test_no_secret_comes_out_of_a_rule_or_goes_in_through_json(closed_office):
    office = closed_office.open(tools={"pay": {"mask": ["token", "keys"]}})
    params = {"amount": 5, "more": {}, "token": "old", "keys": {"s3cret": 1}}
    rules = {
        "amount": {"anyOf": [{"type": "integer", "maximum": 9}, {"type": "null"}]},
        "token": {"const": "s3cret"},
        "keys": {"additionalProperties": {"type": "string"}},
    }
    schema = {"properties": rules, "not": {"properties": {"token": {"default": "s3cret"}}}}
    office.push(calling(params, tool="pay", schema=schema), calling(params, "p-2", "pay"))
    pick(office, "Edit…")
    errors = fill_in(office, {"amount": "10"})
    assert "must be at most 9" in errors["amount"] and "token: must be" in errors["amount"]
    assert "s3cret" not in str(errors)

    office.slack.close_modal(REVIEWER)
    pick(office, "Edit…", "p-2")
    assert fill_in(office, {"more": '{"Token": "mine"}'}) == {
        "more": "This can't gain a password, a token or a key."
    }
    assert office.status("p-2")["status"] == "pending"


def test_the_operators_limits_bind_agents_and_packets_that_already_wait(office):
    office.push(calling({"amount": 900}, tool="pay"))
    office.digest()
    office.open(tools={"pay": {"limits": {"amount": {"maximum": 500}}}})
    for amount in (501, "9999"):
        receipt = office.push(calling({"amount": amount}, "p-2", "pay"))
        assert receipt["errors"][0]["field"] == "action.params.amount"
    office.click("1 ·")
    assert "amount: must be at most 500" in office.told()
    pick(office, "Edit…")
    fill_in(office, {"amount": "500"})
    assert office.status()["approved"]


def test_an_agents_schema_can_neither_fetch_nor_stall(office, monkeypatch):
    asked = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        office.push(calling({"to": "a"}, schema={"$ref": f"http://127.0.0.1:{server.server_port}/schema"}))
        pick(office, "Edit…")
        assert "refers to another document" in fill_in(office, {"to": "b"})["to"]
        server.shutdown()
    assert asked == []

    monkeypatch.setattr(edits, "_CHECK_SECONDS", 1)
    office.push(calling({"to": "a"}, "p-2", schema={"properties": {"to": {"pattern": "^(a|aa)+$"}}}))
    office.slack.close_modal(REVIEWER)
    pick(office, "Edit…", "p-2")
    assert "took too long" in fill_in(office, {"to": "a" * 60 + "!"})["to"]
    assert office.status("p-2")["status"] == "pending"


def test_a_value_too_long_for_an_input_is_shown_whole_and_kept(office):
    office.push(
        calling(DRAFT | {"body": "long " * 700 + "END"}), calling({f"p{n}": n for n in range(120)}, "wide")
    )
    pick(office, "Edit…")
    assert "body" not in inputs(office) and "END" in modal_text(office)
    fill_in(office, {"subject": "Terms"})
    assert office.status()["params"]["body"] == "long " * 700 + "END"
    pick(office, "Edit…", "wide")
    assert "more parameters" in modal_text(office)


@pytest.mark.parametrize("meanwhile", ["decided", "expired", "removed"])
def test_a_late_form_changes_nothing_and_keeps_what_was_typed(office, meanwhile):
    office.push(calling())
    pick(office, "Edit…")
    if meanwhile == "decided":
        office.click("2 ·", user=SECOND)
    elif meanwhile == "expired":
        office.now += timedelta(days=3)
    else:
        office.open(slack={"channel": "C0REVIEW01", "reviewers": SECOND})
    fill_in(office, {"body": "My *careful* <@U1> draft"})
    said = {
        "decided": f"by <@{SECOND}>, so",
        "expired": "deadline had passed",
        "removed": "aren't a reviewer",
    }
    assert said[meanwhile] in modal_text(office) and "My *careful* <@U1> draft" in modal_text(office)
    assert not office.status().get("edited") and not office.status()["approved"]


def test_an_edit_resets_approvals_and_an_older_card_cannot_approve_it(closed_office):
    office = closed_office.open(routes=[{"tool": "send_email", "approvals": 2}])
    office.push(calling())
    [before] = office.digest()
    office.click("1 ·", user=SECOND)
    pick(office, "Edit…")
    fill_in(office, {"to": "other@example.com"})
    assert "needs another reviewer" in modal_text(office)
    assert "client@example.com → other@example.com" in office.posted()

    office.click("1 ·", user=SECOND, surface=before)
    assert "edited this since you saw it" in text_of(office.slack.ephemerals(SECOND)[-1])
    assert office.status()["status"] == "pending"
    office.click("1 ·", user=SECOND)
    status = office.status()
    assert (status["params"]["to"], status["decided_by"]) == ("other@example.com", [REVIEWER, SECOND])
