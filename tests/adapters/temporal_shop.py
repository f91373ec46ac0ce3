"""A user's workflows and worker. As a program, it takes Temporal's address, a task queue and a file."""

import asyncio
import sys

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from asklater.adapters.temporal import AsklaterPlugin, ask, perform


@workflow.defn
class Order:
    """Asks each round's packets at once, and performs the last round's actions."""

    @workflow.run
    async def run(self, rounds: list[list[dict]]) -> list[dict]:
        for packets in rounds:
            decisions = await asyncio.gather(*map(ask, packets))
        effects = await asyncio.gather(*map(perform, decisions))
        return [
            {"decision": d.outcome or d.status, "source": d.source, "effect": e.state, "result": e.result}
            for d, e in zip(decisions, effects, strict=True)
        ]


async def main(address, task_queue, ledger):
    def pay(params, idempotency_key):
        with open(ledger, "a") as file:
            print(params["cents"], file=file)
        return params["cents"]

    await Worker(
        await Client.connect(address),
        task_queue=task_queue,
        workflows=[Order],
        plugins=[AsklaterPlugin({"pay": pay})],
        # Otherwise Temporal waits ten seconds for a killed worker before it tries another.
        max_cached_workflows=0,
    ).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
