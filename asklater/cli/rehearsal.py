"""A place for the service that shares nothing with a real installation: a local Slack, queue and pager."""

import json
import logging
import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from asklater.cli.output import warn
from asklater.domain.config import DEFAULT_ROUTE, Config
from asklater.domain.config_values import ANYONE, DIRECT
from asklater.domain.errors import SetupError
from asklater.runtime.embedded import EmbeddedQueue, free_port
from asklater.runtime.queue_access import HOST, last_port, make_private
from asklater.runtime.settings import Settings
from asklater.sandbox import Sandbox
from asklater.sandbox.chat import destination
from asklater.service.notify.backups import routing_key_variables
from asklater.wire.keys import DEFAULT_PREFIX

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rehearsal:
    settings: Settings
    slack: Sandbox
    page_url: str
    is_kept: bool = False

    @property
    def instructions(self) -> str:
        exports = (
            f"  export {name}={shlex.quote(value)}"
            for name, value in agents_environment(self.settings).items()
        )
        fate = "keeps its data, though not its Slack" if self.is_kept else "deletes its data"
        return "\n".join(
            [
                f"\nThe sandbox's Slack is at {self.page_url}\n",
                "Run your agents with this, which lets them ask and nothing more:\n",
                *exports,
                "\nRun your own commands like this, in a terminal that no agent uses:\n",
                f"  {for_commands(self.settings)} asklater digest",
                f"\nCtrl-C stops the sandbox and {fate}.\n",
            ]
        )


@contextmanager
def rehearsing(config: Config, keep: Path | None = None) -> Iterator[Rehearsal]:
    slack = Sandbox()
    channel, reviewer = _add_channels(slack, config), _add_people(slack, config)
    if config.slack.channel == DIRECT:
        channel = destination(slack, {"channel": reviewer})  # opens their conversation with the bot
    with (
        slack,
        _pager(config) as pager_url,
        isolated(slack, pager_url, "asklater-sandbox-", keep) as settings,
    ):
        yield Rehearsal(settings, slack, f"{slack.url}?user={reviewer}#{channel}", keep is not None)


@contextmanager
def isolated(
    slack: Sandbox, pagerduty_url: str, folder_prefix: str, keep: Path | None = None
) -> Iterator[Settings]:
    """Yield settings for a service with its own queue and database, which last only in a folder to `keep`."""
    with ExitStack() as stack:
        folder = (
            _for_sandboxes(keep)
            if keep
            else Path(stack.enter_context(TemporaryDirectory(prefix=folder_prefix)))
        )
        port = last_port(folder / "queue") or free_port()
        # Not on the usual port, where a real installation's agents would find it.
        queue = stack.enter_context(EmbeddedQueue(folder / "queue", port, warn))
        # Every place and secret is given, so that none comes from a real deployment's environment.
        yield Settings(
            slack_bot_token=SecretStr(slack.bot_token),
            slack_app_token=SecretStr(slack.app_token),
            slack_signing_secret=SecretStr(slack.signing_secret),
            slack_api_url=slack.api_url,
            pagerduty_url=pagerduty_url,
            redis_url=queue.url,
            redis_prefix=DEFAULT_PREFIX,
            database_url=None,
            data_dir=folder,
        )


def _for_sandboxes(folder: Path) -> Path:
    """Claim a folder. In a real service's, anyone who opens the sandbox's page could decide as a reviewer."""
    mark = (folder := folder.absolute()) / "sandbox"
    if not mark.exists() and folder.is_dir() and any(folder.iterdir()):
        raise SetupError(f"{folder} holds something else than a sandbox's data. Give --keep a new folder.")
    make_private(folder)
    mark.touch()
    return folder


def agents_environment(settings: Settings) -> dict[str, str]:
    """Return the variables that point an agent at this service. None of them lets it decide."""
    inherited = ("ASKLATER_URL", "ASKLATER_API_KEY")  # they would win
    return {"ASKLATER_REDIS_URL": str(settings.redis_url), "ASKLATER_REDIS_PREFIX": settings.redis_prefix} | {
        name: "" for name in inherited if name in os.environ
    }


def for_commands(settings: Settings) -> str:
    """What goes before an operator's command, for it to reach this service and not a real one."""
    inherited = ("ASKLATER_DATABASE_URL", "ASKLATER_REDIS_URL", "ASKLATER_REDIS_PREFIX")
    cleared = [f"{name}=" for name in inherited if name in os.environ]
    return " ".join([*cleared, f"ASKLATER_DATA_DIR={shlex.quote(str(settings.data_dir))}"])


def _add_channels(slack: Sandbox, config: Config) -> str:
    """Add the config's channels, and return the default route's id.

    Direct messages need a channel too, to type commands in.
    """
    ids: dict[str, str] = {}
    for route in reversed(config.all_routes.values()):
        for channel in (route.channel, route.channel_for("backup")):
            name = "#general" if channel == DIRECT else channel
            ids[channel] = ids.setdefault(name, f"C0SANDBOX{len(ids)}" if name.startswith("#") else name)
            slack.add_channel(ids[channel], name.lower())
    return ids[config.slack.channel]


def _add_people(slack: Sandbox, config: Config) -> str:
    """Add the config's people, and return a reviewer of the default route.

    A group, and `anyone`, get enough made-up members.
    """
    routes = [config.route(DEFAULT_ROUTE), *config.all_routes.values()]
    backups = [route.backup.reviewers or [] for route in routes if route.backup]
    listed = [each for reviewers in [*(route.reviewers for route in routes), *backups] for each in reviewers]
    enough = max(2, *(route.approvals for route in routes))
    people: dict[str, str] = {}
    for each in dict.fromkeys(listed):
        if each == ANYONE or each.startswith("S"):
            kind = "Reviewer" if each == ANYONE else f"{each} member"
            members = {f"U0{each.upper()}{n}": f"{kind} {n}" for n in range(1, enough + 1)}
            people |= members
            if each != ANYONE:
                slack.set_group(each, members)
        else:
            people[each] = each
    for user, name in (people | {"U0VISITOR1": "Visitor"}).items():
        slack.add_user(user, name)
    return next(iter(people))


class _LoggingPager(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        log.info("PagerDuty would now %s the alert %s.", event["event_action"], event["dedup_key"])
        self.send_response_only(HTTPStatus.ACCEPTED)
        self.end_headers()


@contextmanager
def _pager(config: Config) -> Iterator[str]:
    # The service reads these from the environment. No real key is sent, and no alert goes to a proxy.
    os.environ.update(dict.fromkeys(routing_key_variables(config), "sandbox"), no_proxy=_without_proxy())
    with ThreadingHTTPServer((HOST, 0), _LoggingPager) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="pager", daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/"
        finally:
            server.shutdown()


def _without_proxy() -> str:
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return hosts if hosts == "*" else ",".join(filter(None, [hosts, HOST]))
