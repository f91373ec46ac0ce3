"""HTTP mode, the health endpoints and stopping."""

import http.client
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from asklater import Client
from asklater.domain.errors import SetupError
from asklater.runtime.service import Service
from asklater.runtime.settings import Address
from asklater.runtime.web import MAX_BODY_BYTES, allow_many_connections
from asklater.sandbox import NoAck, text_of
from asklater.sandbox.delivery import signed_headers
from asklater.service.outages import Heartbeat
from asklater.service.review import decisions
from asklater.service.review.deadlines import keep_time
from asklater.storage.database import Database
from asklater.storage.tables import seen_requests
from tests.support.forms import calling, fill_in, pick
from tests.support.office import ANY_PORT, ONE_REVIEWER, REVIEWER, Office, option_buttons, replica
from tests.support.packets import packet
from tests.support.waiting import eventually

CHALLENGE = json.dumps({"type": "url_verification", "challenge": "c-123"}).encode()
UNFINISHED = b"POST /slack/events HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf"


def call(port, path="/slack/events", body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(port):
    families = text_string_to_metric_families(call(port, "/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    return {":".join([s.name.removeprefix("asklater_"), *s.labels.values()]): s.value for s in samples}


def test_clicks_forms_commands_and_home_work_without_a_socket(closed_office):
    office, slack = closed_office, closed_office.slack
    with replica(office):
        office.push(packet(), calling(id="p-2"))
        assert "replica" in text_of(office.command())
        slack.open_home(REVIEWER)
        slack.wait_for(lambda: slack.home(REVIEWER))
        pick(office, "Reject…", "p-2")
        fill_in(office, {"Why?": "Not now"})
        assert office.status("p-2")["outcome"] == "rejected"

        card, (first, *_) = office.card()
        slack.ack_timeout, together = 30, threading.Barrier(50)
        with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(50) as pool:
            decide_all, arrivals = decisions.decide_all, []

            def once_all_fifty_are_being_handled(*args, **more):
                arrivals.append(together.wait(20))
                return decide_all(*args, **more)

            patch.setattr(decisions, "decide_all", once_all_fifty_are_being_handled)
            list(pool.map(lambda _: slack.click(REVIEWER, card, first), range(50)))
        assert not together.broken and len(arrivals) == 50
        assert (office.status()["option_key"], slack.connections) == ("a", 0)


def test_only_fresh_signed_requests_are_taken_and_each_by_one_replica(redis_url, postgres_url):
    with closing(Office(postgres_url, redis_url)) as office, replica(office) as one, replica(office) as other:
        secret, now = office.slack.signing_secret, office.now.timestamp()
        good = signed_headers(secret, now, CHALLENGE)

        def remembered():
            with office.context.database.read() as db:
                return db.scalar(sa.select(sa.func.count()).select_from(seen_requests))

        for body, headers in [
            (CHALLENGE, {}),
            (CHALLENGE + b" ", good),
            (b"\xff", good),
            (CHALLENGE, signed_headers("another", now, CHALLENGE)),
            (CHALLENGE, signed_headers(secret, now - 301, CHALLENGE)),
            (CHALLENGE, signed_headers(secret, now + 301, CHALLENGE)),
            (CHALLENGE, good | {"X-Slack-Request-Timestamp": "9" * 400}),
            (CHALLENGE, good | {"X-Slack-Signature": "v0=é"}),
        ]:
            assert call(one, body=body, headers=headers)[0] == 401
        assert call(one, body=b"", headers={"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
        assert call(one, body=b"ssl_check=1&token=t") == (200, "")
        assert (call(one)[0], call(one, "/")[0], remembered()) == (405, 404, 0)
        assert json.loads(call(one, body=CHALLENGE, headers=good)[1]) == {"challenge": "c-123"}

        office.slack.command(REVIEWER, "help")
        body, headers = office.slack.last_request
        assert [call(port, body=body, headers=headers)[0] for port in (one, other)] == [409, 409]
        assert remembered() == 2
        office.now += timedelta(minutes=16)
        office.slack.command(REVIEWER, "help")
        assert (call(one, body=body, headers=headers)[0], remembered()) == (401, 1)


def test_readiness_and_metrics_name_what_is_wrong(redis_server, sqlite_url, monkeypatch):
    def readiness():
        status, text = call(port, "/readyz")
        return status, [name for name, state in json.loads(text).items() if state == "failing"]

    with closing(Office(sqlite_url, redis_server.url)) as office:
        office.slack.fail("auth.test", "500")
        with replica(office) as port:
            assert readiness() == (503, ["slack"])
            with pytest.raises(NoAck, match="503"):
                office.slack.command(REVIEWER)
            office.service.connection.connect()
            assert readiness() == (200, [])

            office.push(packet())
            office.slack.fail("chat.postMessage", "not_in_channel", times=None)
            opened = office.now.timestamp()
            office.digest()
            office.redis.delete("asklater:inbox")
            office.redis.xadd("asklater:inbox", {"packet": "{}"}, id=f"{int(opened * 1000)}-0")
            office.now += timedelta(seconds=90)
            expected = {
                "queue_entries": 1,
                "queue_lag_seconds": 90,
                "pending_packets:default": 1,
                "unsent_messages": 1,
                "oldest_unsent_message_seconds": 90,
                "last_digest_timestamp_seconds:default": opened,
                "slack_connected": 1,
            }
            assert expected.items() <= metrics(port).items()

            redis_server.kill()
            assert readiness() == (200, ["redis"])
            monkeypatch.setattr(office.context.database, "engine", sa.create_engine("sqlite://"))
            assert readiness() == (503, ["database", "redis"])
            with pytest.raises(NoAck, match="503"):
                office.slack.command(REVIEWER)
            own = {
                name: value
                for name, value in metrics(port).items()
                if not name.startswith(("process_", "slack_errors"))
            }
            assert own == {"database_up": 0, "redis_up": 0, "slack_connected": 1}
            monkeypatch.undo()


@pytest.mark.parametrize("fault", ["locked", "read-only"])
def test_a_database_that_answers_reads_but_takes_no_writes_is_not_ready(
    redis_url, database_url, fault, monkeypatch
):
    monkeypatch.setattr("asklater.runtime.health._DATABASE_SECONDS", 0.3)
    with closing(Office(database_url, redis_url)) as office, replica(office) as port:
        eventually(lambda: call(port, "/readyz")[0] == 200)
        with closing(Database(database_url, read_only=fault == "read-only")) as other, ExitStack() as stack:
            if fault == "locked":
                stack.enter_context(other.write())
            else:
                stack.enter_context(monkeypatch.context()).setattr(
                    office.context.database, "engine", other.engine
                )
            eventually(lambda: metrics(port)["database_up"])
            status, text = call(port, "/readyz")
            assert (status, json.loads(text)["database"]) == (503, "failing")
        eventually(lambda: call(port, "/readyz")[0] == 200)


@pytest.mark.parametrize("code", ["is_archived", "token_revoked"])
def test_a_refusal_by_slack_moves_a_counter(closed_office, code):
    with replica(closed_office) as port:
        assert metrics(port)[f"slack_errors_total:{code}"] == 0
        closed_office.slack.fail("chat.postMessage", code, times=None)
        closed_office.push(packet(urgent=True, urgent_reason="On fire"))
        assert metrics(port)[f"slack_errors_total:{code}"] >= 1


def test_an_outage_shows_while_it_lasts_and_afterwards(closed_office):
    def outage():
        found = metrics(port)
        return found["listening_replicas"], found["recent_outage_seconds"]

    with replica(closed_office) as port:
        closed_office.context.heartbeat = Heartbeat(lambda: True)
        keep_time(closed_office.context)
        assert outage() == (1, 0)
        closed_office.now += timedelta(seconds=90)
        assert outage() == (0, 0)
        keep_time(closed_office.context)
        closed_office.now += timedelta(seconds=1)
        assert outage() == (1, 90)


def test_idle_connections_keep_no_click_out(deployment, redis_url):
    slack, secret = deployment.slack, {"SLACK_SIGNING_SECRET": deployment.slack.signing_secret}
    with_few_files = ("sh", "-c", 'ulimit -Sn 1024 && exec "$@"', "sh", deployment.program)
    service = deployment.spawn(*with_few_files, "serve", "--http", "127.0.0.1:0", **secret).says("Serving")
    port = int(re.search(r"Listening at http://127.0.0.1:(\d+)", service.output)[1])
    slack.request_url = f"http://127.0.0.1:{port}/slack/events"
    allow_many_connections()
    with Client(redis_url) as client, ExitStack() as idle:
        for number in range(2000):
            connection = idle.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.sendall([b"", b"POST /sl", UNFINISHED][number % 3])
        client.ask(packet(urgent=True, urgent_reason="On fire"))
        [card] = slack.wait_for(slack.messages)
        slack.click(REVIEWER, card, option_buttons(card)[1])
        assert client.wait("p-1", timeout=10).option_key == "b"
        assert service.stop() == 0
    assert "ERROR" not in service.output


def test_a_silent_connection_is_closed(closed_office, monkeypatch):
    for limit in ("IDLE_SECONDS", "_REQUEST_SECONDS"):
        monkeypatch.setattr(f"asklater.runtime.http_limits.{limit}", 0.1)
    with replica(closed_office) as port:
        for start in (b"", UNFINISHED):
            with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
                connection.sendall(start)
                assert connection.recv(1) == b""


def test_a_failing_loop_is_a_metric_and_a_dead_one_fails_liveness(closed_office):
    with replica(closed_office, loops=True) as port:
        closed_office.redis.set("asklater:inbox", "not a stream")
        eventually(lambda: metrics(port)["loop_failing:Intake"])
        assert call(port, "/healthz")[0] == 200
        next(loop for loop in closed_office.service._loops if loop.name == "Intake").stop()
        eventually(lambda: call(port, "/healthz") == (503, '{"alive": false, "dead": ["Intake"]}'))


@pytest.mark.parametrize("mode", ["socket", "http"])
def test_a_stop_finishes_the_click_in_flight_and_tells_the_agent(closed_office, monkeypatch, mode):
    office, slack, arrived, decide = (
        closed_office,
        closed_office.slack,
        threading.Event(),
        decisions.decide_all,
    )

    def decide_once_stopping(*args, **more):
        arrived.set()
        eventually(lambda: office.service.connection.is_stopping)
        return decide(*args, **more)

    with replica(office):
        office.push(packet())
        [card] = office.digest()
    slack.ack_timeout = 20
    monkeypatch.setattr(decisions, "decide_all", decide_once_stopping)
    with ThreadPoolExecutor(1) as pool:
        socket_mode = Service(office.settings, ONE_REVIEWER, lambda: office.now)
        with replica(office, loops=True) if mode == "http" else socket_mode:
            if mode == "socket":
                office.service, slack.request_url = socket_mode, None
                socket_mode.start()
            click = pool.submit(slack.click, REVIEWER, card, option_buttons(card)[1])
            assert arrived.wait(20)
        click.result()
    assert json.loads(office.redis.get("asklater:status:p-1"))["option_key"] == "b"


def test_the_command_posts_logs_json_and_stops_while_slack_hangs(deployment, redis_url):
    slack = deployment.slack
    variables = {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": slack.signing_secret}
    service = deployment.serve("--http", "127.0.0.1:0", ASKLATER_LOG_FORMAT="JSON", **variables)
    port = int(re.search(r"Listening at http://127.0.0.1:(\d+)", service.output)[1])
    slack.request_url = f"http://127.0.0.1:{port}/slack/events"
    assert call(port, "/metrics")[0] == 404
    with Client(redis_url) as client:
        client.ask(packet(urgent=True, urgent_reason="On fire"))
        [card] = slack.wait_for(slack.messages)
        slack.fail("*", "stall", times=None)
        slack.open_home(REVIEWER)
        slack.click(REVIEWER, card, option_buttons(card)[1])
        slack.wait_for(lambda: slack.stalled >= 2)
        assert service.stop() == 0
        assert client.wait("p-1", timeout=10).option_key == "b"
    # Had it waited for the stalled calls, their timeouts would follow this line.
    assert [json.loads(line)["message"] for line in service.output.splitlines()][-1] == "Stopping."


def test_a_wrong_address_or_no_secret_is_one_clear_message(closed_office):
    assert str(Address.read("--http", "[::1]:80")) == "[::1]:80"
    for text in ("3000", ":3000", "http://localhost:3000", "localhost:70000", ""):
        with pytest.raises(SetupError, match="--http must be HOST:PORT"):
            Address.read("--http", text)
    with ANY_PORT.bind() as taken, pytest.raises(SetupError, match="Can't listen on 127"):
        Address(*taken.getsockname()).bind()
    with pytest.raises(SetupError, match="SLACK_SIGNING_SECRET isn't set"):
        Service(closed_office.settings, ONE_REVIEWER, http=ANY_PORT).__enter__()
