"""What an agent may do in Redis. It can ask and read answers, and can't write one."""

import re

from asklater.domain.errors import SetupError

_AGENT = (
    "+select (+xadd ~{prefix}inbox) (+blpop ~{prefix}receipt:*) (+get ~{prefix}status:*) "
    "(+subscribe &{prefix}status:*) (+xreadgroup +xack +xautoclaim +xrange +xgroup|create "
    "~{prefix}decisions) (+eval +time +ping) "
    "(+get +set +del +exists +expire +hget +hmget +hset +hdel +zadd +zrem +zrange ~{prefix}worker:*)"
)


def agents_rights(prefix: str) -> str:
    """As rules of an ACL."""
    if not re.fullmatch(r"[^\s()*?\[\]\\\"']+", prefix):
        raise SetupError("ASKLATER_REDIS_PREFIX can't have spaces, quotes, brackets, *, ? or \\ in it.")
    return _AGENT.format(prefix=prefix)
