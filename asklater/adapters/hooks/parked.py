"""The calls that this account's hooks have parked, kept as files for `asklater wake`.

So a session and its folder never come from the network, and nobody else's decisions are read.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from asklater.domain.text import fingerprint

_KEPT_SECONDS = 14 * 86_400


@dataclass(frozen=True)
class ParkedCall:
    id: str  # of its packet
    session: str
    folder: str
    revision: int = -1  # of the last decision that its model has heard
    environment: dict[str, str] = field(default_factory=dict)  # what the hook needs to find the packet again


class ParkedCalls:
    def __init__(self, host: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        self._folder = Path(state, "asklater", "parked", host)

    def add(self, call: ParkedCall) -> None:
        with suppress(OSError):  # the call is parked all the same
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._file(call.id).with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(asdict(call)))
            draft.replace(self._file(call.id))
            for file in self._folder.iterdir():
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()

    def take(self, packet_id: str) -> bool:
        """Remove a call, and say whether it was there. Of two processes, only one gets it."""
        try:
            self._file(packet_id).unlink()
        except OSError:
            return False
        return True

    def all(self) -> list[ParkedCall]:
        calls = []
        for file in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, TypeError):
                calls.append(ParkedCall(**json.loads(file.read_text())))
        return calls

    def _file(self, packet_id: str) -> Path:
        return self._folder / f"{fingerprint(packet_id.encode())}.json"
