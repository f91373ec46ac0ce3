import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from asklater.runtime.doctor_slack import SCOPES
from asklater.runtime.embedded import EmbeddedQueue, free_port
from asklater.storage import facts
from asklater.wire import keys
from tests.cli.kit import run
from tests.support.acl import rules_of, signed_in
from tests.support.office import CHANNEL


@pytest.fixture
def site(deployment, monkeypatch):
    for name, value in deployment.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(deployment.folder)
    return deployment


def examine():
    result = run("doctor", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    found = {}
    for each in report["checks"]:
        found[each["check"]] = f"{found.get(each['check'], '')}{each['state']}: {each['message']} "
    return found


def test_a_sound_setup_passes_while_it_is_served(site, redis_server, monkeypatch):
    site.slack.set_group("S0TEAM", ["U1"])
    site.configure(slack={"channel": CHANNEL, "reviewers": ["S0TEAM"]})
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_server.url)
    assert run("doctor").stdout.endswith("No check failed.\n")
    assert (site.slack.messages(), redis_server.client().keys()) == ([], [])
    assert not (site.folder / "data").exists()
    site.serve(ASKLATER_REDIS_URL=redis_server.url)
    found = examine()
    assert [name for name, said in found.items() if said.startswith("ok")] == [
        *("config", "database", "redis", "redis durability", "bot token", "app token", "scopes"),
        *(f"channel {CHANNEL}", "group S0TEAM", "card"),
    ]
    assert "schema version" in found["database"]
    redis_server.client().config_set("appendfsync", "everysec")
    assert examine()["redis durability"].startswith("warning: appendfsync is everysec")


def test_every_fault_is_named_with_its_fix(site, start_long_ago, database_url, monkeypatch):
    with start_long_ago(database_url).database.write() as db:
        facts.put(db, facts.id_of("#known"), CHANNEL)
    site.slack.add_channel("C0OUT", "outside", member=False)
    site.slack.scopes.remove("commands")
    site.slack.fail("blocks.validate", "invalid_blocks")
    backup = {"after": "PT1H", "channel": "#new", "pagerduty": True}
    site.configure(
        slack={"channel": "C0OUT", "reviewers": ["S0GONE"], "backup": backup},
        routes=[{"tool": "pay", "channel": "#known"}],
    )
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-wrong")
    found = examine()
    fixes = {
        "redis durability": "appendonly yes",
        "app token": "connections:write",
        "scopes": "Missing commands",
        "channel C0OUT": "/invite",
        "group S0GONE": "group's id",
        "card": "Upgrade asklater",
        "pagerduty": "PAGERDUTY_ROUTING_KEY",
    }
    assert {name for name, said in found.items() if said.startswith("failed")} == set(fixes)
    assert [name for name, fix in fixes.items() if fix not in found[name]] == []
    assert (found["channel #known"][:2], found["channel #new"][:7]) == ("ok", "skipped")


def test_one_failure_stops_no_other_check(site, monkeypatch):
    (site.folder / "asklater.yml").unlink()
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-hunter2")
    monkeypatch.delenv("SLACK_APP_TOKEN")
    monkeypatch.setenv("SLACK_SIGNING_SECRET", "hunter2")
    monkeypatch.setenv("ASKLATER_REDIS_URL", f"redis://:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("ASKLATER_DATABASE_URL", f"postgres://me:hunter2@127.0.0.1:{free_port()}/x")
    found = examine()
    assert [said.partition(":")[0] for said in found.values()] == [*["failed"] * 4, "ok", "skipped"]
    assert "hunter2" not in str(found)


def test_the_embedded_queue_is_checked_when_no_url_is_set(site, monkeypatch):
    port = free_port()
    monkeypatch.setattr(keys, "DEFAULT_URL", f"redis://127.0.0.1:{port}/0")
    monkeypatch.setattr("asklater.runtime.preflight.DEFAULT_URL", keys.DEFAULT_URL)
    monkeypatch.delenv("ASKLATER_REDIS_URL")
    assert "now free" in examine()["redis"]
    with EmbeddedQueue(site.folder / "data" / "queue", port, print):
        assert examine()["redis durability"].startswith("ok")
        monkeypatch.setenv("ASKLATER_DATA_DIR", str(site.folder / "other"))
        assert examine()["redis"].startswith(f"failed: Port {port}")


def test_a_managed_redis_passes_with_a_warning_unless_it_can_lose_the_inbox(site, redis_server, monkeypatch):
    admin = redis_server.client()
    admin.config_set("appendonly", "no", "maxmemory-policy", "volatile-lru")
    admin.execute_command("ACL", "SETUSER", "service", *rules_of("service"))
    monkeypatch.setenv("ASKLATER_REDIS_URL", signed_in(redis_server.url, "service"))
    found = examine()
    assert (found["redis"][:2], found["redis durability"][:7]) == ("ok", "warning")
    admin.config_set("maxmemory-policy", "allkeys-lru", "maxmemory", admin.info()["used_memory"] * 11 // 10)
    found = examine()
    assert (found["redis memory"][:7], found["redis durability"][:6]) == ("warning", "failed")
    admin.execute_command("ACL", "SETUSER", "service", "-eval")
    assert examine()["redis"].startswith("failed: Redis refuses asklater's Lua scripts")


def test_the_scopes_are_the_manifests():
    manifest = YAML(typ="safe").load(Path(__file__).parents[2] / "manifest.yml")
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == SCOPES


def test_direct_messages_need_real_people_and_a_current_app(site):
    site.slack.add_user("U0HERE", "Here")
    site.configure(slack={"channel": "direct", "reviewers": ["U0HERE", "U0TYPO"]})
    assert examine()["direct messages"].startswith("failed: U0TYPO is no active member")
    site.configure(slack={"channel": "direct", "reviewers": ["U0HERE"]})
    assert examine()["direct messages"].startswith("ok")
    site.slack.use_first_manifest()
    assert examine()["direct messages"].startswith("warning: Missing im:history")
