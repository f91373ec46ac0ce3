"""Calls to Slack that follow a person's action. They run apart, so no acknowledgement waits for Slack."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from asklater.bot.slack import FAULTS, Failure
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)


class Errands:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(16, thread_name_prefix="errand")
        self._open: set[Future[None]] = set()

    def run(self, errand: Callable[[], object]) -> None:
        future = self._pool.submit(_logging_faults, errand)
        self._open.add(future)
        future.add_done_callback(self._open.discard)

    def finish(self, seconds: float) -> None:
        wait(self._open.copy(), seconds)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _logging_faults(errand: Callable[[], object]) -> None:
    try:
        errand()
    except FAULTS as error:
        log.warning("A reply to a reviewer didn't reach Slack: %s", Failure.of(error))
    except Exception as error:
        log.error("A reply to a reviewer failed: %s", cause_of(error))
