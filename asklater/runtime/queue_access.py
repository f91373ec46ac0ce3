"""Access to the built-in Redis: an agent's rights, and the service's password in the data folder."""

import os
import re
import secrets
import stat
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from asklater.domain.errors import SetupError

_AGENT = (
    "+select (+xadd ~{prefix}inbox) (+blpop ~{prefix}receipt:*) (+get ~{prefix}status:*) "
    "(+subscribe &{prefix}status:*) (+xreadgroup +xack +xautoclaim +xrange +xgroup|create "
    "~{prefix}decisions) (+eval +time +ping) "
    "(+get +set +del +exists +expire +hget +hmget +hset +hdel +zadd +zrem +zrange ~{prefix}worker:*)"
)


def agents_rights(prefix: str) -> str:
    """Return an agent's rights in Redis, as rules of an ACL."""
    if not re.fullmatch(r"[^\s()*?\[\]\\\"']+", prefix):
        raise SetupError("ASKLATER_REDIS_PREFIX can't have spaces, quotes, brackets, *, ? or \\ in it.")
    return _AGENT.format(prefix=prefix)


HOST, SERVICE = "127.0.0.1", "service"
USERS, PORT = "users.acl", "port"
_PASSWORD = "password"


def make_private(folder: Path) -> None:
    """Create a folder for its owner alone. One that is shared on purpose, like /tmp, stays as it is."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.stat()
    if os.name == "posix" and found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX:
        folder.chmod(0o700)


def write_users(folder: Path, prefix: str) -> None:
    if password_in(folder) is None:
        (folder / _PASSWORD).touch(0o600)
        (folder / _PASSWORD).write_text(secrets.token_hex(32))
    digest = sha256(str(password_in(folder)).encode()).hexdigest()
    users = (f"default on nopass {agents_rights(prefix)}", f"{SERVICE} on #{digest} ~* &* +@all")
    (folder / USERS).write_text("".join(f"user {each}\n" for each in users))


def password_in(folder: Path) -> str | None:
    try:
        return (folder / _PASSWORD).read_text().strip() or None
    except OSError:
        return None


def last_port(folder: Path) -> int | None:
    try:
        return int((folder / PORT).read_text())
    except (OSError, ValueError):
        return None


def service_url(folder: Path, given: str | None = None) -> str | None:
    """Return the service's URL for this folder's queue.

    None if there is no queue, or `given` leads to another or names a user of its own.
    """
    port, password = last_port(folder), password_in(folder)
    if given and urlsplit(given).netloc not in (f"{HOST}:{port}", f"localhost:{port}"):
        return None
    path = urlsplit(given).path if given else "/0"
    return f"redis://{SERVICE}:{password}@{HOST}:{port}{path}" if port and password else None
