"""The packets that the speed benchmarks send."""

import json
import uuid

import redis

from asklater.wire.keys import Keys

SCHEMA = {"properties": {"to": {"pattern": r"@example\.com$"}, "subject": {"maxLength": 80}}}


def packet(**changes: object) -> dict[str, object]:
    """About 1.5 KB, with a random id."""
    options = [{"key": key, "description": f"Option {key}", "consequence": "c" * 90} for key in "abc"]
    return {
        "id": uuid.uuid4().hex,
        "task_id": uuid.uuid4().hex,
        "raised_by": "coder",
        "category": "queries",
        "question": "q" * 100,
        "context": "x" * 480,
        "options": options,
        "recommendation": {"option_key": "a", "confidence": "medium", "reason": "r" * 40},
        "safe_option_key": "b",
        "already_tried": ["t" * 30],
        "blast_radius": "b" * 30,
        "reversible": True,
        "timeout": "P30D",
        "default_action": "proceed_with_recommendation",
    } | changes


def fill_inbox(client: redis.Redis, count: int, stream: str = Keys().inbox) -> None:
    """Each task gets two packets, so that all of them wait for a person."""
    run = uuid.uuid4().hex[:8]
    with client.pipeline(transaction=False) as pipeline:
        for number in range(count):
            pipeline.xadd(stream, {"packet": json.dumps(packet(task_id=f"{run}-{number // 2}"))})
            if len(pipeline) == 1000:
                pipeline.execute()
        pipeline.execute()
