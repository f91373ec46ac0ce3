"""The files that a deployment needs, filled in from the installed package."""

import io
import os
import secrets
import sys
from enum import StrEnum
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from asklater.cli.output import warn

if TYPE_CHECKING:
    from asklater.runtime.settings import Settings

_OUT_OF_THE_UNITS_SIGHT = ("/home", "/root", "/tmp", "/run/user")


class File(StrEnum):
    MANIFEST = "manifest"
    ACL = "acl"
    ALERTS = "alerts"
    SYSTEMD = "systemd"


def packaged(name: str) -> str:
    return (files("asklater.cli") / "files" / name).read_text(encoding="utf-8")


def filled_in(file: File, settings: "Settings") -> str:
    if file is File.ACL:
        return _acl(settings)
    return _unit(settings) if file is File.SYSTEMD else packaged(f"{file}.yml")


def link_that_creates_the_app() -> str:
    from ruamel.yaml import YAML

    # Without its comments, which would double the link.
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.width = 1000
    yaml.dump(yaml.load(packaged("manifest.yml")), text)
    return f"https://api.slack.com/apps?new_app=1&manifest_yaml={quote(text.getvalue())}"


def _acl(settings: "Settings") -> str:
    """Return Redis's users, with new passwords, except one that ASKLATER_REDIS_URL has for `service`."""
    from asklater.runtime.queue_access import agents_rights

    agents_rights(settings.redis_prefix)  # refuses a prefix that an ACL can't hold
    text, url = (
        packaged("users.acl").replace("asklater:", settings.redis_prefix),
        urlsplit(settings.redis_url or ""),
    )
    for user, whose in (("service", "The service's"), ("agent", "Agents'")):
        given = url.password if url.username == user else None
        password = unquote(given) if given else secrets.token_hex(24)
        text = text.replace(f"{user.upper()}_PASSWORD_SHA256", sha256(password.encode()).hexdigest())
        if not given:
            address = (
                f"{url.scheme or 'redis'}://{user}:{password}@{url.netloc.rpartition('@')[2] or 'HOST:6379'}"
            )
            # Not through `warn`, which would hide it.
            print(f"{whose} ASKLATER_REDIS_URL, shown only now: {address}{url.path or '/0'}", file=sys.stderr)
    return text


def _unit(settings: "Settings") -> str:
    from asklater.runtime.config_file import load_config
    from asklater.service.notify.backups import routing_key_variables

    config, names = settings.config.absolute(), ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"]
    names += sorted(routing_key_variables(load_config(config))) if config.exists() else []
    names += [name for name in ("ASKLATER_REDIS_URL", "ASKLATER_DATABASE_URL") if os.environ.get(name)]
    lines, places = [f"Environment={_quoted(f'ASKLATER_CONFIG={config}')}"], [Path(sys.executable), config]
    if "redis_prefix" in settings.model_fields_set:
        lines.append(f"Environment={_quoted(f'ASKLATER_REDIS_PREFIX={settings.redis_prefix}')}")
    if "data_dir" in settings.model_fields_set:
        places.append(data := settings.data_dir.absolute())
        lines += [
            f"Environment={_quoted(f'ASKLATER_DATA_DIR={data}')}",
            f"ReadWritePaths={_quoted(str(data))}",
        ]
    for place in dict.fromkeys([*places, Path(sys.executable).resolve()]):
        if any(map(place.is_relative_to, _OUT_OF_THE_UNITS_SIGHT)):
            warn(
                f"The unit can't see {place}, where an agent might change it. Install asklater for all users "
                "(pipx install --global), keep its config in /etc/asklater, and print the unit again."
            )
    return Template(packaged("asklater.service")).substitute(
        secrets=", ".join(names),
        environment="\n".join(lines),
        program=f"{_quoted(sys.executable)} -P -m asklater",
    )


def _quoted(word: str) -> str:
    """Write a word for a unit file, in which % starts a specifier."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"' if any(mark in escaped for mark in " \t\\'") else escaped
