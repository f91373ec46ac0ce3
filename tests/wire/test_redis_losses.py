"""A Redis that fails over, evicts or fills up, with the service and its agents under the shipped ACL."""

import json

import pytest
import redis

from asklater import Client, Unreachable, Worker
from asklater.service.effects.ledgers import redeliver
from tests.support.acl import refusals, rules_of, signed_in
from tests.support.packets import packet
from tests.support.rig import action
from tests.support.servers import RedisServer
from tests.support.waiting import eventually


class Site:
    def __init__(self, server, start_long_ago, database_url):
        self.server, self.admin, self.woken = server, server.client(), []
        self.load_acl()
        self.rig = start_long_ago(database_url, signed_in(server.url, "service"))
        self.agent_url = signed_in(server.url, "agent")

    def load_acl(self):
        for user in ("service", "agent"):
            self.admin.execute_command("ACL", "SETUSER", user, *rules_of(user))

    def ask(self, *ids):
        for id in ids:
            self.admin.xadd("asklater:inbox", {"packet": json.dumps(packet(id, task_id=id))})
        self.rig.drain()

    def decide(self, *ids):
        for id in ids:
            self.rig.click(id)
        self.rig.drain()

    def work(self):
        self.rig.drain()
        Worker(lambda decision: self.woken.append(decision.id), redis_url=self.agent_url).drain()
        self.rig.drain()

    def heal(self):
        """What the service's timer does within a few seconds."""
        for _ in range(2):
            self.rig.inbox.reconciler.hurry()
            self.rig.inbox.reconciler.step()

    def decided(self):
        return sorted(each["id"] for each in self.rig.decisions())


@pytest.fixture
def site(start_long_ago, sqlite_url):
    with RedisServer() as server:
        site = Site(server, start_long_ago, sqlite_url)
        yield site
        assert refusals(site.admin) == []


@pytest.mark.parametrize("restarted", [False, True])
def test_after_a_rollback_every_branch_wakes_once(start_long_ago, database_url, restarted):
    with RedisServer() as server:
        site = Site(server, start_long_ago, database_url)
        site.ask("early", "finished", "parked")
        site.decide("early")
        site.work()
        site.admin.save()
        site.decide("finished")
        site.work()
        site.ask("new")
        site.decide("parked")
        server.kill()
        server.start()
        site.admin.connection_pool.disconnect()
        site.load_acl()
        site.rig.redis.connection_pool.disconnect()
        assert site.decided() == ["early"]
        if restarted:
            site.rig.restart()
        else:
            site.heal()
        site.work()
        assert site.woken == ["early", "finished", "parked"]
        assert (site.decided(), site.rig.status("new")["status"]) == (site.woken, "pending")


@pytest.mark.parametrize("key", ["status:waiting", "status:decided", "status:invalid", "decisions", "inbox"])
def test_an_evicted_key_comes_back_and_no_decision_is_repeated(site, key):
    site.rig.send(packet("invalid", timeout=""))
    site.ask("waiting", "decided")
    site.decide("decided")
    before = {id: site.rig.status(id) for id in ("waiting", "decided", "invalid")}
    site.heal()
    assert site.admin.delete(f"asklater:{key}")
    site.heal()
    assert {id: site.rig.status(id) for id in before} == before
    assert site.decided() == ["decided", "invalid"]


def test_a_decision_that_was_delivered_again_wakes_its_branch_after_a_flush(site):
    site.ask("again", "finished")
    site.decide("again", "finished")
    site.work()
    redeliver(site.rig.context, "again")
    site.rig.drain()
    site.server.flush()
    site.work()
    assert site.woken == ["again", "finished", "again"]


def test_neither_a_restart_nor_a_flush_under_a_running_service_is_taken_for_a_restore(site):
    site.rig.send(packet(action=action("edit_file"), timeout="PT1H"))
    site.rig.show()
    site.server.flush()
    site.rig.drain()
    site.rig.restart()
    site.rig.drain()
    site.rig.tick("PT1H")
    assert site.rig.status()["approved"]


def test_an_inbox_that_fills_redis_drains(site):
    site.admin.config_set("maxmemory", site.admin.info()["used_memory"] + 2**19)
    with pytest.raises(redis.OutOfMemoryError):
        for sent in range(10_000):
            site.rig.enqueue(packet(f"p-{sent}", task_id=f"T-{sent}", context="x" * 1200))
    # So that it stays full however much the service frees.
    site.admin.config_set("maxmemory", 1)
    with Client(site.agent_url) as client, pytest.raises(Unreachable, match="is full"):
        client.ask(packet())
    site.rig.drain()
    assert site.admin.xlen("asklater:inbox") == 0
    assert json.loads(site.admin.get(f"asklater:status:p-{sent - 1}"))["status"] == "pending"
    site.decide("p-0")
    site.work()
    assert site.woken == ["p-0"]


def test_connections_to_a_demoted_primary_are_dropped(site):
    def connections():
        return {each["id"] for each in site.admin.client_list() if each["user"] != "default"}

    with RedisServer() as primary, Client(site.agent_url) as client:
        site.rig.drain()
        client.status("p-1")
        assert len(connections()) == 2
        site.admin.replicaof("127.0.0.1", primary.port)
        with pytest.raises(redis.ReadOnlyError):
            site.rig.inbox.step()
        with pytest.raises(Unreachable):
            client.ask(packet())
        eventually(lambda: not connections())
