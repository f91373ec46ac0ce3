"""What an operator gets from the package alone, and replacing a key."""

import shutil
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
import redis
from ruamel.yaml import YAML

from asklater.cli.rehearsal import _for_sandboxes
from asklater.domain.errors import SetupError
from tests.cli.kit import data, run
from tests.support.api import Agent
from tests.support.packets import packet
from tests.support.rig import point_commands_at


def test_init_prints_a_link_that_carries_the_manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [link] = [each for each in run("init").stdout.split() if each.startswith("https://")]
    carried, printed = (
        parse_qs(urlsplit(link).query)["manifest_yaml"][0],
        run("init", "--print", "Manifest").stdout,
    )
    assert YAML(typ="safe").load(carried) == YAML(typ="safe").load(printed) != None  # noqa: E711


def test_the_printed_acl_loads_with_its_passwords_and_prefix(redis_server, monkeypatch):
    monkeypatch.setenv("ASKLATER_REDIS_PREFIX", "shop:")
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_server.url)
    printed = run("init", "--print", "acl")
    with redis.Redis.from_url(redis_server.url) as admin:
        for line in printed.stdout.splitlines()[1:]:
            admin.execute_command("ACL", "SETUSER", *line.split()[1:])
    with redis.Redis.from_url(printed.stderr.split()[-1], protocol=2) as agent:
        assert agent.xadd("shop:inbox", {"packet": "{}"})
        with pytest.raises(redis.exceptions.NoPermissionError):
            agent.set("shop:status:p-1", "{}")


def test_the_unit_has_a_user_of_its_own_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKLATER_CONFIG", str(tmp_path / "my 100% config.yml"))
    monkeypatch.setenv("ASKLATER_DATABASE_URL", "postgresql://asklater:hunter2@db/asklater")
    printed = run("init", "--print", "systemd")
    assert "\nUser=asklater\n" in printed.stdout and "hunter2" not in printed.output
    assert "my 100%% config" in printed.stdout and "ASKLATER_DATABASE_URL" in printed.stdout
    (unit := tmp_path / "asklater.service").write_text(printed.stdout)
    if not shutil.which("systemd-analyze"):
        pytest.skip("This machine has no systemd")
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, "asklater" in checked.stderr) == (0, False), checked.stderr


def test_the_help_page_starts_with_five_commands():
    first = run("--help").stdout.partition("Start here:\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in first.splitlines()] == ["demo", "init", "serve", "hook", "gateway"]


def test_a_sandbox_takes_no_folder_but_its_own(tmp_path):
    assert _for_sandboxes(tmp_path / "kept") == _for_sandboxes(tmp_path / "kept")
    with pytest.raises(SetupError, match="something else"):
        _for_sandboxes(tmp_path)


def test_a_rotated_key_overlaps_and_keeps_its_packets(rig, door, monkeypatch, redis_url):
    point_commands_at(rig, monkeypatch, redis_url)
    old = door.agent("coder")
    old("POST", "/v1/packets", packet())
    rig.show()
    rig.jump("PT1M")
    new = Agent(door, data("keys", "rotate", "coder"))
    assert [each("GET", "/v1/packets/p-1").code for each in (old, new)] == [200, 200]
    rig.jump("PT1H")
    assert [each("GET", "/v1/packets/p-1").code for each in (old, new)] == [401, 200]
    rig.tick("P2D")
    assert rig.record().option_key == "a"
    newest = Agent(door, data("keys", "rotate", "coder", "--overlap", "PT0S"))
    assert [each("GET", "/v1/packets/p-1").code for each in (new, newest)] == [401, 200]
    run("keys", "revoke", "coder")
    assert run("keys", "rotate", "coder").exit_code == 1
