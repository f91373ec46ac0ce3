"""asklater serve"""

import logging
import signal
import threading


def serve() -> None:
    """Run the service: take in packets, post digests and record decisions."""
    from asklater.domain.times import iso
    from asklater.runtime.config_file import load_config
    from asklater.runtime.logs import start_logging
    from asklater.runtime.service import Service
    from asklater.runtime.settings import Settings
    from asklater.runtime.tuning import tune_interpreter

    settings = Settings()
    config = load_config(settings.config)
    start_logging()
    log, stopping = logging.getLogger("asklater"), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    with Service(settings, config) as service:
        tune_interpreter()
        service.start()
        log.info("Serving, with the database at %s.", service.context.database.location)
        for route in config.all_routes.values():
            due = route.digest.schedule.next_after(service.context.clock())
            log.info(
                "The next digest for %s is at %s. `asklater digest` posts one now.", route.channel, iso(due)
            )
        while not stopping.wait(1):
            if service.fatal:
                raise service.fatal
        log.info("Stopping.")
