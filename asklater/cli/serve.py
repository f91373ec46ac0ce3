"""asklater serve"""

import logging
import os
import signal
import threading
from enum import StrEnum
from typing import Annotated

import typer


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def serve(
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Take Slack's requests at /slack/events, not over a socket."),
    ] = None,
    health: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics.")
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(envvar="ASKLATER_LOG_FORMAT", case_sensitive=False, help="How to write logs.")
    ] = LogFormat.TEXT,
) -> None:
    """Run the service: take in packets, post digests and record decisions."""
    from asklater.domain.times import iso
    from asklater.runtime.addresses import Address
    from asklater.runtime.config_file import load_config
    from asklater.runtime.logs import start_logging
    from asklater.runtime.service import Service
    from asklater.runtime.settings import Settings
    from asklater.runtime.tuning import tune_interpreter
    from asklater.service.backup import routing_key_variables

    http_at = None if http is None else Address.read("--http", http)
    health_at = None if health is None else Address.read("--health", health)
    settings = Settings()
    config = load_config(settings.config)
    routing_keys = [os.environ.get(name, "").strip() for name in routing_key_variables(config)]
    start_logging(log_format is LogFormat.JSON, [*settings.secrets, *routing_keys])
    log, stopping = logging.getLogger("asklater"), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    with Service(settings, config, http=http_at, health=health_at) as service:
        tune_interpreter()
        service.start(stopping)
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
    # Python waits for its pools' threads as it exits, and a call to Slack can hang in one.
    last_resort = threading.Timer(0.5, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
