"""What must be in order before the service runs. Each fault is one message that says how to fix it."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import redis
from filelock import FileLock, Timeout

from asklater.client.transports.over_redis import RedisAddress
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.runtime import queue_access
from asklater.runtime.embedded import OLDEST_MAJOR_VERSION
from asklater.runtime.settings import Settings
from asklater.service.notify.backups import routing_key_variables
from asklater.storage.database import Database, cause_of
from asklater.storage.migrations import migrate, refuse_newer_file
from asklater.wire.keys import DEFAULT_URL, Keys
from asklater.wire.queue import Queue

log = logging.getLogger(__name__)

_WHERE = {
    "slack_bot_token": "the Bot User OAuth Token (xoxb-…) on the app's OAuth & Permissions page",
    "slack_app_token": "an app-level token (xapp-…) with connections:write, from its Basic Information page",
    "slack_signing_secret": "the Signing Secret on the app's Basic Information page, and --http needs it",
}


def required(settings: Settings, *names: str) -> list[str]:
    secrets = (getattr(settings, name) for name in names)
    values = [secret.get_secret_value().strip() if secret else "" for secret in secrets]
    if missing := [name for name, value in zip(names, values, strict=True) if not value]:
        lines = [f"{name.upper()} isn't set. It is {_WHERE[name]}." for name in missing]
        raise SetupError("\n".join([*lines, "To try asklater without Slack, run `asklater demo`."]))
    for name, value in zip(names, values, strict=True):
        if not (value.isascii() and value.isprintable()):
            raise SetupError(f"{name.upper()} has characters that no token has. It is {_WHERE[name]}.")
    return values


def check_routing_keys(config: Config) -> None:
    for name in sorted(routing_key_variables(config)):
        if not os.environ.get(name, "").strip():
            raise SetupError(
                f"{name} isn't set, and a backup in the config pages with it. "
                "It is the integration key of an Events API v2 integration in PagerDuty."
            )


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    refuse_newer_file(settings.database)
    with ExitStack() as stack:
        try:
            if not (settings.database_url and settings.redis_url):
                queue_access.make_private(settings.data_dir)
            database = Database(settings.database)
            stack.callback(database.close)
            if database.is_sqlite:
                lock = FileLock(f"{database.engine.url.database}.lock", blocking=False, thread_local=False)
                stack.enter_context(lock)
        except Timeout:
            raise SetupError(
                f"Another asklater is already serving {database.location}. Stop it, or set "
                "ASKLATER_DATABASE_URL to a PostgreSQL database, which several can share."
            ) from None
        except OSError as error:
            raise SetupError(f"Can't keep the database there: {error}. Check ASKLATER_DATA_DIR.") from None
        migrate(database)
        yield database


def open_queue(settings: Settings) -> Queue:
    """Open the queue with the service's rights, also where this shell has the address that agents get."""
    url = RedisAddress(settings.redis_url or DEFAULT_URL).url
    own = queue_access.service_url(settings.data_dir / "queue", settings.redis_url and url)
    return Queue(own or url, Keys(settings.redis_prefix))


def check_redis(queue: Queue) -> None:
    try:
        for risk in redis_risks(queue):
            log.warning(risk)
    except redis.AuthenticationError:
        raise SetupError("Redis refused the user or the password in ASKLATER_REDIS_URL.") from None
    except redis.RedisError as error:
        # Clicks and deadlines need only the database, so they shouldn't wait.
        log.warning("Can't check Redis (%s). If this lasts, check ASKLATER_REDIS_URL.", cause_of(error))


def redis_risks(queue: Queue) -> list[str]:
    """Settings under which Redis could lose what it accepted. INFO works where hosts turn CONFIG off."""
    info: Any = queue.redis.info()
    if int(str(info.get("redis_version", OLDEST_MAJOR_VERSION)).split(".")[0]) < OLDEST_MAJOR_VERSION:
        raise SetupError(f"Redis is version {info['redis_version']}. asklater needs Redis 7+ or Valkey.")
    if info.get("cluster_enabled"):
        raise SetupError("Redis runs as a cluster, which asklater doesn't support. Use a single primary.")
    risks = []
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        lost = "packets" if policy.startswith("allkeys") else "receipts and workers' progress"
        risks.append(f"Redis evicts keys ({policy}), which can lose {lost}. Set maxmemory-policy noeviction.")
    if not info.get("aof_enabled", True):
        risks.append("Redis loses waiting packets if it crashes. Set appendonly yes and appendfsync always.")
    return risks
