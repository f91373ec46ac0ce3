"""A payment that is made once, even if the process is killed in the middle of the call.

python examples/payment.py FOLDER                 asks, waits for the answer, and pays
python examples/payment.py FOLDER --hang after    stops mid-call, for you to kill; then run it again
python examples/payment.py FOLDER --sold-out      pays, can't get the goods, and takes the money back
"""

import argparse
import os
import threading
import uuid
from pathlib import Path

from bank import Bank

from asklater import Client, NotPerformed, Parked, Status, Worker, branch, guard

LEASE = 2  # seconds until a killed process counts as dead; short, so that you needn't wait
SUPPLIER, PRICE = "paper-supplier", 125_00

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--hang", choices=["before", "after"], help="before or after the bank books the payment")
parser.add_argument("--sold-out", action="store_true", help="the step after the payment fails")
options = parser.parse_args()

options.folder.mkdir(parents=True, exist_ok=True)
order_file = options.folder / "order-id"
if not order_file.exists():
    order_file.write_text(f"order-{uuid.uuid4().hex[:8]}")
order_id = order_file.read_text()
bank, client = Bank(options.folder / "bank.db"), Client()


def is_booked(idempotency_key: str) -> bool:
    """Called after a crash. A bank that might still be processing the call would need None here."""
    found = bank.has(idempotency_key)
    say(f"Reconciling: the bank {'has' if found else 'does not have'} the transfer.")
    return found


@guard(
    question=lambda account, cents: f"Pay ${cents / 100:,.2f} to {account}?",
    reason="The supplier ships once it is paid.",
    blast_radius="The money leaves our account, and getting it back takes a recall.",
    reconcile=is_booked,
    lease=LEASE,
)
def pay(account: str, cents: int, idempotency_key: str) -> None:
    """This month's order of printer paper, at the agreed price."""
    hang_if("before")
    bank.book(idempotency_key, account, cents)
    hang_if("after")


@guard(
    question=lambda account, cents: f"Recall ${cents / 100:,.2f} from {account}?",
    reason="We paid, and the goods turned out to be sold out.",
    blast_radius="The supplier cancels the order.",
    reconcile=is_booked,
    lease=LEASE,
)
def recall(account: str, cents: int, idempotency_key: str) -> None:
    bank.book(idempotency_key, account, -cents)


def place_order() -> bool:
    """Runs from the top each time. A call that has already run just returns. False means parked."""
    try:
        with branch(client, task_id=order_id, pipeline=order_id, raised_by="buyer") as run:
            pay(SUPPLIER, PRICE)
            if options.sold_out:
                # Undoing is an action too, and it must undo what ran: the reviewer's edit, if any.
                paid = run.edits[-1].params if run.edits else {"account": SUPPLIER, "cents": PRICE}
                recall(**paid)
    except Parked as parked:
        say(f"Parked on {parked.id} ({parked.state})")
        return False
    except NotPerformed as refusal:
        say(str(refusal))
    client.complete_task(order_id)
    say(f"Finished. The bank's statement: {bank.statement()}")
    return True


def on_decision(decision: Status) -> None:
    if place_order():
        worker.stop()  # a real worker would go on, for other orders


def hang_if(moment: str) -> None:
    if options.hang == moment:
        say(f"Hanging {moment} the bank books it. Now run: kill -9 {os.getpid()}")
        threading.Event().wait()


def say(text: str) -> None:
    print(text, flush=True)


if not place_order():
    worker = Worker(on_decision, pipeline=order_id, lease=LEASE)
    worker.run()
