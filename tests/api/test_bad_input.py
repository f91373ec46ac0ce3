"""Bad input gets a problem document that names the field, and the OpenAPI document is true."""

import json
import os
import socket

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode, checks

from asklater.api.operations import OPERATIONS
from tests.support.api import serving_api
from tests.support.packets import packet, payment

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("API_EXAMPLES", 6))  # for each route, valid and invalid


def test_generated_requests_get_only_documented_replies(each_database):
    rig = each_database
    rig.restart(api={"requests_per_second": 10**6})
    with serving_api(rig.context) as door:
        agent, seen = door.agent(), set()
        agent("POST", "/v1/packets", payment("0"))
        rig.click("0")
        schema = schemathesis.openapi.from_url(f"{door.url}/openapi.json")
        schema.validate()
        for operation in (each.ok() for each in schema.get_all_operations()):
            for mode in GenerationMode:

                @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
                @given(operation.as_strategy(generation_mode=mode))
                def send(case):
                    if isinstance(case.query, dict):
                        case.query.pop("wait", None)
                    if isinstance(case.body, dict) and isinstance(case.body.get("raised_by"), str):
                        case.body["raised_by"] = "coder"
                    reply = case.call_and_validate(
                        headers={"Authorization": f"Bearer {agent.key}"}, checks=CHECKS
                    )
                    assert "could not be processed" not in reply.text
                    seen.add((case.operation.label, reply.status_code))

                send()
    assert len({label for label, code in seen if code != 401}) == len(OPERATIONS)


@pytest.mark.parametrize(
    ("request_line", "body", "field"),
    [
        ("POST /v1/packets", json.dumps(packet(timeout="soon")), "timeout"),
        ("POST /v1/packets", json.dumps(packet(context="\ud800")), "context"),
        ("POST /v1/packets", b"\xff{", "packet"),
        ("POST /v1/packets", "[" * 60_000, "packet"),
        ("POST /v1/turns", '{"holder": "h", "lease": NaN}', "lease"),
        ("GET /v1/packets/a%00", None, "id"),
        ("GET /v1/packets/a?wait=-1", None, "wait"),
        ("GET /v1/decisions?wait=nan", None, "wait"),
        ("GET /v1/decisions?after=" + "9" * 30, None, "after"),
        ("GET /v1/budget", None, "task_id"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_problem_names_its_field(door, request_line, body, field):
    reply = door.agent()(*request_line.split(), body)
    assert (reply.code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert [each["field"] for each in reply.body["errors"]] == [field]


@pytest.mark.parametrize("framing", ["Content-Length: 999999999", "Transfer-Encoding: chunked"])
def test_a_large_body_is_refused_before_its_end(door, framing):
    lines = ["POST /v1/packets HTTP/1.1", "Host: x", f"Authorization: Bearer {door.agent().key}", framing]
    head = "\r\n".join([*lines, "", ""])
    with socket.create_connection(("127.0.0.1", door.port), 15) as connection:
        connection.sendall(head.encode() + (b"ffffff\r\n" + b" " * 1_100_000) * ("chunked" in framing))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_the_page_names_every_route_and_no_other_host(door):
    page = door.request("GET", "/docs").body
    assert all(each.path in page for each in OPERATIONS) and "//" not in page.replace("http://HOST", "")


def test_headers_without_end_are_refused(door):
    with socket.create_connection(("127.0.0.1", door.port), 15) as connection:
        connection.sendall(b"GET /docs HTTP/1.1\r\nX: " + b"x" * 40_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
