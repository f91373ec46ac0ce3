"""An agent in its own process: `python -m tests.adapters.langgraph_agent FOLDER MODE [run]`."""

import sys
import threading
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from asklater import Client, Worker
from asklater.adapters.langgraph import Threads, ToolReview, idempotency_key
from tests.adapters.langgraph_kit import Scripted, say


def build(client, saver, folder, mode):
    bank = folder / "bank"

    def pay(to: str) -> str:
        """Pay someone."""
        with bank.open("a") as file:
            print(to, idempotency_key(), file=file)
        if (folder / "hang").exists():
            threading.Event().wait()
        return f"Paid {to}."

    reconcile = {"pay": lambda key: key in bank.read_text()}
    review = ToolReview(client, {"pay": True}, interrupt_mode=mode, reconcile=reconcile, lease=1)
    return create_agent(Scripted(), [pay], middleware=[review], checkpointer=saver)


if __name__ == "__main__":
    folder, mode = Path(sys.argv[1]), sys.argv[2]
    with Client() as client, SqliteSaver.from_conn_string(str(folder / "threads.sqlite3")) as saver:
        threads = Threads(build(client, saver, folder, mode), client, pipeline="shop")
        if "run" in sys.argv[3:]:
            threads.run("T-1", say("ann"))
        Worker(threads.resume, pipeline="shop", lease=1).run()
