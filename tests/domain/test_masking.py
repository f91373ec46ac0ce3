"""Secrets inside longer text."""

import json

import pytest

from asklater.domain.config import Config
from asklater.domain.masking import MASK, Mask
from asklater.domain.risk import masked_names
from tests.support.office import CHANNEL, REVIEWER

SLACK = {"channel": "C0REVIEW01", "reviewers": "anyone"}
CONFIG = Config.model_validate({"slack": SLACK, "tools": {"sh": {"mask": ["password", "*_token"]}}})


def masked(params, tool, config):
    return Mask(masked_names(config, tool), params).call(params)


def shown(command, tool="sh", **others):
    return masked({"steps": [command], **others}, tool, CONFIG)["steps"][0].replace(MASK, "#")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("curl https://ci:hunter2hunter2@example.com/x", "curl https://ci:#@example.com/x"),
        ("redis://:p%40ss!@db:6379 postgres://a:b@db", "redis://:#@db:6379 postgres://a:#@db"),
        ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer #' x"),
        ('{"authorization": "Basic YTpi=="}', '{"authorization": "Basic #"}'),
        ("bearer eyJhbGciOi.J9-_x", "bearer #"),
    ],
)
def test_credentials_are_hidden_for_any_tool(command, expected):
    assert shown(command, "unlisted") == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("GH_TOKEN=abc ./deploy", "GH_TOKEN=# ./deploy"),
        ("https://x.test/?a=b&api_token=abc&to=me", "https://x.test/?a=b&api_token=#&to=me"),
        ("login --api-token hunter2 --password=abc prod", "login --api-token # --password=# prod"),
        ('{"password": "abc", "user": "ci"}', '{"password": "#", "user": "ci"}'),
        ("db.password = abc\nuser: ci", "db.password = #\nuser: ci"),
        ("mysql -phunter2hunter2 shop", "mysql -p# shop"),
    ],
)
def test_what_the_config_names_is_hidden_inside_text(command, expected):
    assert shown(command, password="hunter2hunter2") == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("curl https://ci:x;reboot;@example.com", "curl https://ci:#;reboot;@example.com"),
        ("curl https://ci:$(reboot)@example.com", None),
        ("curl https://example.com:8080/mail/a@b.test", None),
        ("password=abc`reboot`|sh", "password=#`reboot`|sh"),
        ("password= reboot", None),
        ("sudo --password reboot", None),
        ("echo Authorization: Bearer\nreboot", None),
        ("rm -rf Bearer /srv/db1", None),
        ("The bearer instruments need a password soon", None),
    ],
)
def test_no_command_hides_behind_a_mask(command, expected):
    assert shown(command) == (expected or command)


@pytest.mark.parametrize("command", ["rm -rf /srv/db1", "shutdown", "/usr/local/bin/wipe2"])
def test_a_command_is_not_hidden_by_passing_it_as_a_secret_too(command):
    assert shown(command, password=command) == command


@pytest.mark.parametrize(
    ("params", "visible"),
    [
        ({"command": "Authorization=token ./wipe.sh --all"}, "wipe.sh"),
        ({"command": "mkfs.ext4 /dev/sda", "token": "mkfs.ext4"}, "mkfs"),
    ],
)
def test_a_command_is_never_taken_for_a_secret(params, visible):
    config = Config.model_validate(
        {"slack": {"channel": CHANNEL, "reviewers": [REVIEWER]}, "tools": {"t": {"mask": ["token"]}}}
    )
    assert visible in json.dumps(masked(params, "t", config), ensure_ascii=False)


@pytest.mark.parametrize(
    "params",
    [
        {"headers": {"Authorization": "Basic hunter2hunter2"}},
        {"argv": ["mysql", "--password", "hunter2hunter2"]},
    ],
)
def test_a_header_or_an_option_says_that_the_next_value_is_a_secret(params):
    config = Config.model_validate(
        {"slack": {"channel": CHANNEL, "reviewers": [REVIEWER]}, "tools": {"t": {"mask": ["password"]}}}
    )
    assert "hunter2" not in json.dumps(masked(params, "t", config))
