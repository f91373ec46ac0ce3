"""Secrets stay out of the service's log, and masked parameters out of Slack."""

import json
from contextlib import suppress

import psycopg

from asklater import Client
from asklater.sandbox import NoAck
from tests.support.acl import LockedRedis, signed_in
from tests.support.office import REVIEWER, STRANGER, option_buttons
from tests.support.packets import packet
from tests.support.serving import Deployment
from tests.support.waiting import eventually

TOOLS = {"rotate": {"mask": ["password", "*_token"], "limits": {"days": {"maximum": 30}}}}
PARAMS = {"days": 7, "Password": "s3cret-1", "hosts": [{"name": "db", "api_token": "s3cret-2"}]}


def secretive(id, **changes):
    action = {"tool": "rotate", "params": PARAMS, "option_key": "a"}
    return packet(id, action=action, question="Rotate the private-body key?", **changes)


def test_failures_log_no_token_password_or_packet(tmp_path, postgres_url, request):
    with LockedRedis() as server, Client(signed_in(server.url, "agent")) as client:
        database_url = postgres_url.replace("postgres@", "postgres:database-s3cret@")
        deployment = Deployment(tmp_path, signed_in(server.url, "service"), database_url)
        request.addfinalizer(deployment.close)
        deployment.configure(tools=TOOLS)
        slack, service = deployment.slack, deployment.serve()

        urgent = {"urgent": True, "urgent_reason": "A private-body reason"}
        client.ask(secretive("p-1", **urgent))
        client.ask(secretive("invalid", timeout="private-body"))
        [card] = eventually(slack.messages)
        slack.fail("*", "500", times=None)
        client.ask(secretive("p-2", **urgent))
        slack.click(STRANGER, card, option_buttons(card)[0])
        service.says("Slack didn't take a message")

        # PostgreSQL quotes the whole row when it refuses one.
        with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as db:
            db.execute("ALTER TABLE packets ADD CONSTRAINT broken CHECK (false) NOT VALID")
            slack.ack_timeout = 0.2
            with suppress(NoAck):  # a click that wasn't recorded isn't acknowledged
                slack.click(REVIEWER, card, option_buttons(card)[0])
            service.says("Handling a block_actions failed")
            with server.client() as admin:
                admin.xadd("asklater:inbox", {"packet": json.dumps(secretive("p-3"))})
            service.says("Intake is failing, and keeps trying: CheckViolation")
            db.execute("ALTER TABLE packets DROP CONSTRAINT broken")
            service.says("Intake works again")
            server.kill()
            service.says("ConnectionError")
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            db.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
        assert service.stop() == 0

    for secret in ("s3cret", "private-body", slack.bot_token, slack.app_token, "ticket="):
        assert secret not in service.output


def test_masked_parameters_reach_no_slack_payload(closed_office):
    office = closed_office.open(tools=TOOLS)
    office.push(secretive("p-1", context="Long. " * 200), secretive("p-2", urgent=True, urgent_reason="Now"))
    office.digest()
    acks = [office.slack.open_home(REVIEWER), office.click("Edit…")]
    acks += [office.submit({"param.0": "99"}), office.submit({"param.0": "14"})]
    assert office.status()["params"] == PARAMS | {"days": 14}
    acks += [office.slack.command(REVIEWER, text) for text in ("", "show p-1", "show p-2", "stats")]
    acks.append(office.press("Read all", office.command("show p-1")))
    acks += [office.click("Use the replica", "p-2", user) for user in (STRANGER, REVIEWER)]
    office.digest()

    calls = office.slack.calls
    assert {"chat.update", "chat.postEphemeral", "views.open", "views.publish"} <= {c.method for c in calls}
    sent = json.dumps([[call.params for call in calls], [ack.payload for ack in acks]], ensure_ascii=False)
    assert "api_token" in sent and "••••••" in sent
    assert "s3cret" not in sent
