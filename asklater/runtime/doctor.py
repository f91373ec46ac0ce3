"""Every check of a setup that can be made without changing it."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from sqlalchemy.exc import DBAPIError

from asklater.domain.config import Config
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.text import count
from asklater.runtime import embedded, preflight
from asklater.runtime.config_file import load_config
from asklater.runtime.doctor_slack import Check, channels_in, check_slack
from asklater.runtime.settings import Settings
from asklater.service.notify.backups import routing_key_variables
from asklater.storage import facts
from asklater.storage.database import Database, cause_of, sqlite_file
from asklater.storage.keys import Receiver, receivers
from asklater.storage.migrations import versions
from asklater.wire import holdings, keys
from asklater.wire.queue import Queue

_NEARLY_FULL = 0.8


def examine(settings: Settings) -> Iterator[Check]:
    config = None
    try:
        config = load_config(settings.config)
        yield Check("config", "ok", f"{settings.config} is valid.")
    except (AsklaterError, OSError) as error:
        yield Check("config", "failed", str(error))
    finding, channel_ids, webhooks = _check_database(settings, config)
    yield finding
    yield from _check_webhooks(webhooks)
    yield from _check_redis(settings)
    yield from check_slack(settings, config, channel_ids)
    if config and (names := routing_key_variables(config)):
        try:
            preflight.check_routing_keys(config)
            yield Check("pagerduty", "ok", f"Set, but only a page can try it: {', '.join(sorted(names))}.")
        except SetupError as error:
            yield Check("pagerduty", "failed", str(error))


def _check_database(
    settings: Settings, config: Config | None
) -> tuple[Check, dict[str, str], list[Receiver]]:
    """Check the database. Also returns the known ids of channels given by name, and the keys' webhooks."""
    try:
        if (file := sqlite_file(settings.database)) and not file.exists():
            return _check_folder(file), {}, []
        with closing(Database(settings.database, read_only=True)) as database, database.read() as db:
            current, newest = versions(db)
            if current != newest:
                has = f"schema version {current}" if current else "no tables yet"
                message = f"{database.location} has {has}. `asklater serve` brings it to {newest}."
                return Check("database", "warning" if current else "ok", message), {}, []
            ids = {name: facts.get(db, facts.id_of(name)) for name in (channels_in(config) if config else [])}
            return (
                Check("database", "ok", f"{database.location} has schema version {current}."),
                ids,
                receivers(db),
            )
    except SetupError as error:
        return Check("database", "failed", str(error)), {}, []
    except (DBAPIError, OSError) as error:
        message = f"Can't use it ({cause_of(error)}). Check ASKLATER_DATABASE_URL and ASKLATER_DATA_DIR."
        return Check("database", "failed", message), {}, []


def _check_webhooks(webhooks: list[Receiver]) -> Iterator[Check]:
    for key, unsent, error in webhooks:
        waiting = f"{count(unsent, 'decision waits', 'decisions wait')} for it"
        state = f"is failing, and {waiting}: {error}" if error else f"has no error, and {waiting}."
        yield Check("webhook", "warning" if error else "ok", f"The receiver of the key {key} {state}")


def _check_folder(file: Path) -> Check:
    folder = next(each for each in file.absolute().parents if each.exists())
    if folder.is_dir() and os.access(folder, os.W_OK | os.X_OK):
        return Check("database", "ok", f"{file} doesn't exist yet. `asklater serve` creates it.")
    message = f"Can't create {file}. Set ASKLATER_DATA_DIR to a folder that you can write to."
    return Check("database", "failed", message)


def _check_redis(settings: Settings) -> Iterator[Check]:
    if settings.redis_url is None:
        port = urlsplit(keys.DEFAULT_URL).port or 0
        if not embedded.is_listening(port):
            message = (
                f"ASKLATER_REDIS_URL isn't set, so `asklater serve` runs its own on port {port}, now free."
            )
            yield Check("redis", "ok", message)
            return
        if not embedded.serves_folder(port, settings.data_dir / "queue"):
            message = (
                f"Port {port} belongs to another program, or to an asklater with another ASKLATER_DATA_DIR. "
                f"Stop it, or {embedded.USE_YOUR_OWN}."
            )
            yield Check("redis", "failed", message)
            return
    try:
        with closing(preflight.open_queue(settings)) as queue:
            yield from _check_server(queue)
    except SetupError as error:
        yield Check("redis", "failed", str(error))
    except redis.RedisError as error:
        message = f"Can't use it ({cause_of(error)}). Start it, or check ASKLATER_REDIS_URL and its password."
        yield Check("redis", "failed", message)


def _check_server(queue: Queue) -> Iterator[Check]:
    risks = preflight.redis_risks(queue)
    info: Any = queue.redis.info()
    name = "valkey" if "valkey_version" in info else "redis"
    if info.get("role") == "slave":
        raise SetupError(
            "Redis is a replica, which takes no writes. Use the address that follows the primary."
        )
    try:
        holdings.try_a_script(queue)
    except redis.ResponseError as error:
        raise SetupError(
            f"Redis refuses asklater's Lua scripts ({cause_of(error)}). Use a host that runs them, "
            "and give the user the rules of `asklater init --print acl`."
        ) from None
    yield Check("redis", "ok", f"{name.title()} {info.get(f'{name}_version', '')} answers.")
    if (most := info.get("maxmemory")) and (used := info.get("used_memory", 0) / most) > _NEARLY_FULL:
        message = f"Redis uses {used:.0%} of its maxmemory. Once it is full, agents can't ask. Raise it."
        yield Check("redis memory", "warning", message)

    setting: Any = {}
    with suppress(redis.ResponseError):  # many hosts turn CONFIG off
        setting = queue.redis.config_get("appendfsync")
    syncs = setting.get("appendfsync")
    # A managed Redis may offer no better, and the service makes up for all that it loses but unread packets.
    is_managed = syncs is None or info.get("connected_slaves", 0) > 0
    can_evict_the_inbox = str(info.get("maxmemory_policy")).startswith("allkeys")
    if risks and is_managed and not can_evict_the_inbox:
        message = (
            f"{' '.join(risks)} If your host doesn't allow that, have agents send again any packet "
            "that gets no status. The service writes the rest again."
        )
        yield Check("redis durability", "warning", message)
    elif risks:
        yield from (Check("redis durability", "failed", risk) for risk in risks)
    elif syncs == "always":
        yield Check("redis durability", "ok", "It syncs every write and evicts nothing.")
    else:
        message = (
            f"appendfsync is {syncs or 'hidden by this server'}. Unless it is always, a crash can lose "
            "the last packets that Redis accepted. Set appendfsync always."
        )
        yield Check("redis durability", "warning", message)
