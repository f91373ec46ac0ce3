"""Everything that the demo runs on: a local Slack, a queue, the service and an agents' client."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from asklater import Client
from asklater.cli.rehearsal import isolated
from asklater.domain.errors import SetupError
from asklater.domain.view import View
from asklater.runtime.config_file import load_config
from asklater.runtime.service import Service
from asklater.runtime.settings import Address, Settings
from asklater.sandbox import Sandbox
from asklater.service.notify.digests import request_digest
from asklater.service.views import views
from asklater.storage import digests
from asklater.wire.keys import DEFAULT_PREFIX

DATA = Path(__file__).parent
# As in demo.yml.
REVIEW, SECURITY, CODING = "C0REVIEW01", "C0SECURITY", "C0CODING01"
REVIEWER, SECOND, VISITOR = "U0REVIEWER", "U0SECOND01", "U0VISITOR1"
PATIENCE = 30  # seconds, for what takes one or two on an idle machine
_ANY_PORT = Address("127.0.0.1", 0)


@dataclass(frozen=True)
class Stage:
    settings: Settings
    slack: Sandbox
    service: Service
    client: Client

    @property
    def page_url(self) -> str:
        return f"{self.slack.url}?user={REVIEWER}#{REVIEW}"

    @property
    def api_url(self) -> str:
        return f"http://{self.service.servers[_ANY_PORT].address}"

    def record(self, packet_id: str) -> View | None:
        with self.service.context.reading() as tx:
            return views(tx, [found])[0] if (found := tx.find(packet_id)) else None

    def post_digest(self) -> None:
        """Request a digest, and wait until its first message is in every channel."""
        context = self.service.context
        slot = request_digest(context, context.config.all_routes)

        def posted() -> bool:
            with context.database.read() as db:
                rows = digests.progress(db, slot)
            return bool(rows) and all(row.ts or row.channel is None for row in rows)

        self.slack.wait_for(posted, PATIENCE)


@contextmanager
def set_stage(port: int) -> Iterator[Stage]:
    config = load_config(DATA / "demo.yml")
    with ExitStack() as stack:
        slack = stack.enter_context(_open_slack(port))
        settings = stack.enter_context(isolated(slack, f"{slack.url}no-pagerduty", "asklater-demo-"))
        stack.callback(logging.disable, logging.NOTSET)
        service = stack.enter_context(Service(settings, config, api=_ANY_PORT))
        stack.callback(_hang_up, slack)
        service.start()
        client = stack.enter_context(Client(settings.redis_url, prefix=DEFAULT_PREFIX))
        yield Stage(settings, slack, service, client)


def _open_slack(port: int) -> Sandbox:
    slack = Sandbox(port=port)
    slack.add_channel(REVIEW, "agent-review")
    slack.add_channel(SECURITY, "security-review")
    slack.add_channel(CODING, "coding")
    for user, name in ((REVIEWER, "Reviewer"), (SECOND, "Second reviewer"), (VISITOR, "Visitor")):
        slack.add_user(user, name)
    try:
        return slack.start()
    except OSError as error:
        raise SetupError(
            f"The page can't use port {port} ({error.strerror}). Give another --port, or leave it out."
        ) from None


def _hang_up(slack: Sandbox) -> None:
    """Stop the sandbox, since Bolt takes seconds to close a live socket, and silence its complaints."""
    logging.disable()
    slack.stop()
