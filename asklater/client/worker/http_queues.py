"""Workers' queues over HTTP. The service files each decision by branch, and remembers what is done."""

import json
import uuid
from collections.abc import Collection
from typing import Any

from asklater.client.drivers import Driver
from asklater.client.steps import Request
from asklater.client.transports.over_http import HttpTransport
from asklater.client.worker.branch_queues import UNACKNOWLEDGED, BranchQueues, Ending, Turn
from asklater.domain.status import Status

# The request that renews them must stay within a message's size.
_MOST_HELD = 500


class HttpQueues(BranchQueues):
    poll_seconds = 0.5

    def __init__(self, transport: HttpTransport, pipeline: str | None, lease: float) -> None:
        super().__init__(pipeline)
        self._transport, self._terms = transport, {"pipeline": pipeline, "lease": lease}
        self._driver, self._reviews = Driver(transport), False

    def now(self) -> int:
        return int(self._post("turns", holder="-", count=0)["now"])

    def file(self, after: str) -> str | None:
        self._reviews |= after == UNACKNOWLEDGED
        return None

    def claim(self, held: Collection[Turn], count: int, horizon: int | None) -> list[Turn]:
        holder, renewed = uuid.uuid4().hex, [{"entry": turn.entry, "holder": turn.holder} for turn in held]
        count = min(count, _MOST_HELD - len(held))
        asked = {
            "holder": holder,
            "held": renewed,
            "count": count,
            "horizon": horizon,
            "review": self._reviews,
        }
        taken, self._reviews = self._post("turns", **self._terms, **asked)["turns"], False
        return [
            Turn("", each["entry"], holder, json.dumps(each["decision"]).encode(), each["failures"], False)
            for each in taken
        ]

    def end_turn(self, turn: Turn, ending: Ending) -> bool:
        how = {name: getattr(ending, name) for name in ("acknowledge", "retry_in", "failures", "done")}
        reply = self._post(
            "turns/end", entry=turn.entry, holder=turn.holder, reports=self._reports(ending), **how
        )
        return bool(reply["ended"])

    def is_done(self, decision: Status) -> bool:
        return False

    def status(self, packet_id: str) -> Any:
        status = self._driver.run(self._transport.status(packet_id))
        return status and status.model_dump_json(exclude_unset=True)

    def remember(self, status: Status) -> None:
        """Do nothing, since the database has the status already."""

    def disconnect(self) -> None:
        self._transport.release()

    def _post(self, route: str, **body: Any) -> dict[str, Any]:
        return self._transport.fetch(Request("POST", f"/v1/{route}", json.dumps(body).encode()))
