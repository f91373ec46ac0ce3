"""The whole product against the sandbox, with a clock that the test moves.

The real Bolt app takes clicks over a real socket. The loops are stepped, so a test reads as a timeline.
"""

from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from asklater.bot.private_replies import refresh_homes
from asklater.bot.review_all import follow_sittings
from asklater.domain.config import Config
from asklater.runtime.service import Service
from asklater.runtime.settings import Address, Settings
from asklater.sandbox import Sandbox, controls, text_of
from asklater.service.admin.erasure import erase_in_redis
from asklater.service.effects.steps import sweep_leases
from asklater.service.effects.unrun import end_stale_approvals
from asklater.service.notify.backups import call_backups
from asklater.service.notify.digests import open_due_digests, request_digest
from asklater.service.outages import NoOutages
from asklater.service.review import homes
from asklater.service.review.deadlines import sweep
from asklater.storage import outbox
from tests.support.configs import AT_ONCE, at_once
from tests.support.in_process import InProcess

CHANNEL, SECURITY = "C0REVIEW01", "C0SECURITY"
REVIEWER, SECOND, THIRD, STRANGER = "U0REVIEWER", "U0SECOND01", "U0THIRD001", "U0STRANGER"
# In the past, so that a packet's time is this clock's and not its stream entry's.
MONDAY = datetime(2026, 3, 2, 8, tzinfo=UTC)
ANY_PORT = Address("127.0.0.1", 0)
ONE_REVIEWER = Config.model_validate({"slack": {"channel": CHANNEL, "reviewers": [REVIEWER]}} | AT_ONCE)


class Office(InProcess):
    def __init__(self, database_url, redis_url):
        super().__init__(database_url, redis_url, MONDAY)
        self.slack = Sandbox(self.clock).start()
        self.slack.add_channel(CHANNEL, "agent-review")
        self.slack.add_channel(SECURITY, "security")
        for user in (REVIEWER, SECOND, THIRD, STRANGER):
            self.slack.add_user(user, user)
        self.settings = Settings(
            slack_bot_token=self.slack.bot_token,
            slack_app_token=self.slack.app_token,
            slack_api_url=self.slack.api_url,
            pagerduty_url=self.slack.url + "no-pagerduty",
            redis_url=redis_url,
            database_url=database_url,
        )
        self._running = ExitStack()

    @property
    def context(self):
        return self.service.context

    @property
    def inbox(self):
        return self.service.inbox

    @property
    def statuses(self):
        return self.service.dispatchers[outbox.REDIS]

    def open(self, config=None, **sections):
        """Start the service, or restart it. Keywords are sections of the config."""
        self.slack.stop()  # first, since Bolt is slow to close a live socket
        self._running.close()
        self.slack.start()
        slack = {"channel": CHANNEL, "reviewers": [REVIEWER, SECOND]}
        config = config or Config.model_validate(at_once({"slack": slack} | sections))
        self.service = self._running.enter_context(Service(self.settings, config, self.clock))
        self.context.heartbeat = NoOutages()
        self.service.connection.connect()
        self.slack.wait_for(lambda: self.slack.connections)
        return self

    def restart(self):
        self.open(self.context.config)

    def close(self):
        self.slack.stop()
        self._running.close()
        self.redis.close()

    def push(self, *packets):
        receipts = self.send_all(packets)
        self.settle()
        return receipts[0] if len(receipts) == 1 else receipts

    def status(self, packet_id="p-1"):
        self.statuses.drain()
        return self.published(packet_id)

    def step(self):
        """Do all that is due at this instant."""
        self.service.bot.background.finish(10)
        sweep(self.context)
        sweep_leases(self.context)
        end_stale_approvals(self.context)
        open_due_digests(self.context)
        call_backups(self.context)
        refresh_homes(self.service.bot)
        follow_sittings(self.service.bot)
        erase_in_redis(self.context, self.service.queue)
        while self.send_one():
            pass

    def send_one(self):
        """Send Slack the next message, if one is due."""
        return self.service.dispatchers["slack"].send_next()

    def settle(self):
        """Step, letting seconds pass while Slack's rates hold messages back. Failures aren't waited out."""
        for _ in range(300):
            self.step()
            with self.context.database.read() as db:
                waiting = outbox.oldest(db, outbox.SLACK)
            if not (waiting or homes.outdated(self.context)) or any(row.error for row in waiting):
                return
            self.now += timedelta(seconds=1.3)
        raise AssertionError("The outbox never emptied")

    def pass_time(self, **span):
        self.now += timedelta(**span)
        self.settle()

    def digest(self):
        """Post a digest now, and return its messages."""
        before = len(self.slack.messages())
        request_digest(self.context, self.context.config.all_routes)
        self.settle()
        return self.slack.messages()[before:]

    def card(self, packet_id="p-1", surface=None):
        """The newest copy of a pending card, or the one on `surface`: (surface, its controls)."""
        surfaces = [surface] if surface else reversed(self.slack.messages())
        seq = self.record(packet_id).seq
        for each in surfaces:
            own = [c for c in controls(each) if _ref(c).startswith(f"{seq}.") and " " not in _ref(c)]
            if own:
                return each, own
        return None, []

    def click(self, label, packet_id="p-1", user=REVIEWER, surface=None):
        """Press the button or menu item of a card whose label holds `label`."""
        surface, own = self.card(packet_id, surface)
        return self.press(label, surface, user, own)

    def press(self, label, surface, user=REVIEWER, among=None):
        among = controls(surface) if among is None else among
        found = [(c, None) for c in among if c["type"] == "button" and label in c["text"]["text"]]
        found += [(c, o) for c in among for o in c.get("options", []) if label in o["text"]["text"]]
        assert found, f"No control says {label!r}"
        ack = self.slack.click(user, surface, *found[0])
        self.settle()
        return ack

    def submit(self, values=None, user=REVIEWER):
        ack = self.slack.submit(user, values)
        self.settle()
        return ack

    def command(self, text="", user=REVIEWER):
        """Type /escalations TEXT and return the reply."""
        self.slack.command(user, text)
        self.settle()
        return self.slack.ephemerals(user)[-1]

    def told(self, user=REVIEWER):
        """The last private message to someone, as text."""
        return text_of(self.slack.ephemerals(user)[-1])

    def modal(self, user=REVIEWER):
        return self.slack.modal(user)

    def tap(self, label, user=REVIEWER):
        """Press a control in the open modal, and return the text of the modal that follows."""
        self.press(label, self.modal(user), user)
        return text_of(self.modal(user))

    def posted(self, channel=None):
        return "\n".join(text_of(message) for message in self.slack.messages(channel))


@contextmanager
def replica(office, loops=False):
    """A service in HTTP mode, to which Slack now sends. Gives its port."""
    secrets = {"slack_app_token": None, "slack_signing_secret": office.slack.signing_secret}
    settings = type(office.settings)(**office.settings.model_dump() | secrets)
    with Service(settings, ONE_REVIEWER, office.clock, http=ANY_PORT, health=ANY_PORT) as service:
        office.service, server = service, service.servers[ANY_PORT]
        office.slack.request_url = f"http://{server.address}/slack/events"
        if loops:
            service.start()
        else:
            server.thread.start()
            service.connection.connect()
        yield server.address.port


def option_buttons(surface):
    return [each for each in controls(surface) if each["action_id"].startswith("choose:")]


def _ref(control):
    return control.get("value") or (control.get("options") or [{}])[0].get("value", "")


@pytest.fixture
def closed_office(redis_url, sqlite_url):
    """For a test that calls `open` with a config of its own."""
    office = Office(sqlite_url, redis_url)
    yield office
    office.close()


@pytest.fixture
def office(closed_office):
    return closed_office.open()
