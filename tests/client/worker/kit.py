import json

import redis

STREAM = "asklater:decisions"


class Stream:
    """Writes decisions as the service does, and reads what workers report."""

    def __init__(self, url):
        self.raw = redis.Redis.from_url(url)

    def decide(self, id, task_id="T-1", **fields):
        body = json.dumps({"revision": 2, "status": "resolved", "id": id, "task_id": task_id} | fields)
        self.raw.set(f"asklater:status:{id}", body)
        self.raw.xadd(STREAM, {"decision": body})

    def reports(self):
        sent = [json.loads(fields[b"effect"]) for _, fields in self.raw.xrange("asklater:inbox")]
        return [(report["id"], report["step"], report["run"]) for report in sent]

    def unacknowledged(self):
        return sum(group["pending"] for group in self.raw.xinfo_groups(STREAM))
