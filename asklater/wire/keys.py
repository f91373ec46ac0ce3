"""Where things are in Redis."""

import os
from dataclasses import dataclass
from urllib.parse import quote

DEFAULT_URL = "redis://127.0.0.1:6479/0"
DEFAULT_PREFIX = "asklater:"

# The first line of a script that must run in a full Redis, since only such scripts can empty it.
EVEN_WHEN_FULL = "#!lua flags=allow-oom"


@dataclass(frozen=True)
class Keys:
    prefix: str = DEFAULT_PREFIX

    @classmethod
    def from_environment(cls, prefix: str | None = None) -> "Keys":
        return cls(prefix or os.environ.get("ASKLATER_REDIS_PREFIX") or DEFAULT_PREFIX)

    @property
    def inbox(self) -> str:
        return f"{self.prefix}inbox"

    @property
    def decisions(self) -> str:
        return f"{self.prefix}decisions"

    def receipt(self, entry_id: str) -> str:
        return f"{self.prefix}receipt:{entry_id}"

    def status(self, packet_id: str) -> str:
        """The key of a packet's status, which is also the channel on which its changes are published."""
        return f"{self.prefix}status:{packet_id}"

    def worker(self, pipeline: str | None) -> str:
        """The start of every key that one pipeline's resume workers keep."""
        return f"{self.prefix}worker:{quote(pipeline or '', safe='')}:"

    def handled(self, pipeline: str | None, packet_id: str | None) -> str:
        """The key of the highest revision of a decision that a pipeline's workers have handled."""
        return f"{self.worker(pipeline)}done:{packet_id}"
