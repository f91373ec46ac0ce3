"""Everyone under the shipped ACL, over TLS."""

import asyncio
from datetime import UTC, datetime

import pytest
import redis

from asklater import AsyncClient, Client, SetupError, Worker
from asklater.wire.keys import Keys
from asklater.wire.queue import Queue
from tests.support.acl import LockedRedis, refusals, signed_in
from tests.support.office import REVIEWER
from tests.support.packets import packet
from tests.support.serving import Deployment
from tests.support.waiting import eventually

DECISIONS = "asklater:decisions"
REFUND = {"tool": "refund", "params": {"amount": 5}, "option_key": "a"}


@pytest.fixture
def server():
    with LockedRedis() as server:
        yield server


def test_a_question_goes_all_the_way_with_nothing_refused(server, tmp_path, request):
    deployment = Deployment(tmp_path, signed_in(server.url, "service"))
    request.addfinalizer(deployment.close)
    deployment.serve()
    url, paid = signed_in(server.url, "agent"), []

    async def ask_and_wait():
        async with AsyncClient(url) as client:
            await client.ask(packet(action=REFUND))
            await asyncio.to_thread(eventually, lambda: admin.exists("asklater:status:p-1"))
            waiting = asyncio.create_task(client.wait("p-1", 60))
            await asyncio.to_thread(eventually, admin.pubsub_channels)
            deployment.run("decide", "p-1", "a", "--as", REVIEWER, "--yes")
            return await waiting

    with server.client() as admin, Client(url) as client:
        assert asyncio.run(ask_and_wait()).approved
        worker = Worker(
            lambda it: client.perform(it.id, lambda params, _: paid.append(params)), redis_url=url
        )
        eventually(worker.drain)
        assert paid == [{"amount": 5}]
        assert client.ask(packet("p-2")).status == "pending"
        assert client.withdraw("p-2").outcome == client.wait("p-2", 15).outcome == "withdrawn"
        assert len(client.precedents(tool="refund")) == 1

        # What the service does only now and then.
        queue = Queue(signed_in(server.url, "service"), Keys())
        queue.trim_decisions(datetime.now(UTC))
        queue.before("1-1")
        queue.close()
        assert refusals(admin) == []


def test_an_agent_forges_nothing_and_the_service_keeps_to_its_keys(server):
    with redis.Redis.from_url(signed_in(server.url, "agent"), protocol=2) as agent:
        for command in (
            f"XADD {DECISIONS} * decision x",
            f"XTRIM {DECISIONS} MAXLEN 0",
            f"XDEL {DECISIONS} 1-1",
            f"DEL {DECISIONS}",
            f"EXPIRE {DECISIONS} 1",
            f"XGROUP DESTROY {DECISIONS} workers",
            f"XGROUP SETID {DECISIONS} workers 0",
            "SET asklater:status:a x",
            "DEL asklater:status:a",
            "RENAME asklater:worker:a asklater:status:a",
            "COPY asklater:worker:a asklater:status:a",
            "PUBLISH asklater:status:a x",
            "RPUSH asklater:receipt:1-1 x",
            "SET asklater:receipt:1-1 x",
            "XRANGE asklater:inbox - +",
        ):
            with pytest.raises(redis.exceptions.NoPermissionError):
                agent.execute_command(*command.split())
            with pytest.raises(redis.ResponseError, match=r"ACL failure|NOPERM|user executing"):
                agent.eval("return redis.call(unpack(ARGV))", 0, *command.split())
        with pytest.raises(redis.exceptions.NoPermissionError):
            agent.acl_setuser("agent", enabled=True, keys=["*"])

    with redis.Redis.from_url(signed_in(server.url, "service"), protocol=2) as service:
        for command in ("GET other:key", "FLUSHALL", "CONFIG SET appendonly no", "ACL LIST"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                service.execute_command(*command.split())
    with Client(server.url) as nobody, pytest.raises(SetupError, match="refused this client"):
        nobody.status("p-1")


def test_a_certificate_must_be_trusted_and_name_the_host(server):
    with LockedRedis(certified_for="DNS:example.com") as misnamed:
        for url in (server.url.partition("?")[0], misnamed.url):
            with Client(signed_in(url, "agent")) as client, pytest.raises(SetupError, match="ssl_ca_certs"):
                client.wait("p-1", 5)
