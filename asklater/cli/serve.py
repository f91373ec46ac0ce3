"""`asklater serve`."""

import logging
import os
import signal
import threading
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.domain.errors import SetupError

if TYPE_CHECKING:
    from asklater.runtime.service import Service


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def serve(
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Take Slack's requests at /slack/events, not over a socket."),
    ] = None,
    health: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics.")
    ] = None,
    api: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the API for agents that have a key.")
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(envvar="ASKLATER_LOG_FORMAT", case_sensitive=False, help="How to write logs.")
    ] = LogFormat.TEXT,
    log_level: Annotated[
        LogLevel, typer.Option(envvar="ASKLATER_LOG_LEVEL", case_sensitive=False, help="The least to log.")
    ] = LogLevel.INFO,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Rehearse against a local stand-in for Slack, with no tokens.")
    ] = False,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="With --sandbox: keep its data here, for its next start."),
    ] = None,
) -> None:
    """Run the service, or rehearse it with --sandbox."""
    from asklater.runtime.config_file import load_config
    from asklater.runtime.logs import start_logging
    from asklater.runtime.memory import tune_interpreter
    from asklater.runtime.service import Service
    from asklater.runtime.settings import Address, Settings
    from asklater.service.notify.backups import routing_key_variables

    http_at = None if http is None else Address.read("--http", http)
    health_at = None if health is None else Address.read("--health", health)
    api_at = None if api is None else Address.read("--api", api)
    if sandbox and not all(address.is_loopback for address in (http_at, health_at, api_at) if address):
        raise SetupError("--sandbox listens on loopback only. Give each address as 127.0.0.1:PORT.")
    if keep and not sandbox:
        raise SetupError("--keep goes only with --sandbox. The service keeps its data in ASKLATER_DATA_DIR.")
    settings = Settings()
    config = load_config(config_file := settings.config)
    routing_keys = [os.environ.get(name, "").strip() for name in routing_key_variables(config)]
    level = logging.getLevelNamesMapping()[log_level.name]
    start_logging(log_format is LogFormat.JSON, [*settings.secrets, *routing_keys], level)
    stopping, reloading = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    if hasattr(signal, "SIGHUP"):
        # The sandbox's queue runs in a session of its own, so it would outlive a closed terminal.
        terminals = [stream for stream in (0, 1, 2) if sandbox and os.isatty(stream)]
        signal.signal(
            signal.SIGHUP, lambda *_: (reloading if all(map(os.isatty, terminals)) else stopping).set()
        )
    with ExitStack() as stack:
        rehearsal = None
        if sandbox:
            from asklater.cli.rehearsal import rehearsing

            rehearsal = stack.enter_context(rehearsing(config, keep))
            settings = rehearsal.settings
        service = stack.enter_context(Service(settings, config, http=http_at, health=health_at, api=api_at))
        tune_interpreter()
        service.start(stopping)
        if rehearsal:
            if http_at:
                rehearsal.slack.request_url = f"http://{service.servers[http_at].address}/slack/events"
            print(rehearsal.instructions, flush=True)
        _run(service, stopping, reloading, config_file)
    # Python waits for its pools' threads as it exits, and a call to Slack can hang in one.
    last_resort = threading.Timer(0.5, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _run(
    service: "Service", stopping: threading.Event, reloading: threading.Event, config_file: Path
) -> None:
    from asklater.domain.times import iso
    from asklater.runtime.service import reload_config

    log, context = logging.getLogger("asklater"), service.context
    log.info("Serving, with the database at %s.", context.database.location)
    for route in context.config.all_routes.values():
        due = route.digest.schedule.next_after(context.clock())
        log.info("The next digest for %s is at %s. `asklater digest` posts one now.", route.channel, iso(due))
    while not stopping.wait(0.25):
        if reloading.is_set():
            reloading.clear()
            reload_config(context, config_file)
        if service.fatal:
            raise service.fatal
    log.info("Stopping.")
