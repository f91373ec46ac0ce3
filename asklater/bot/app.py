"""The Bolt app, with every listener."""

import logging
import os
import re
from collections.abc import Callable

from slack_bolt import Ack, App, BoltResponse
from slack_bolt.authorization import AuthorizeResult

from asklater.blocks import replies
from asklater.blocks.frame import Act
from asklater.blocks.kit import Json
from asklater.bot import clicks, insights, private_views, review_all
from asklater.bot.bot import Bot
from asklater.bot.clicks import Form, beside_first_input
from asklater.bot.controls import MENU, read, use_control
from asklater.bot.interaction import Interaction, refs_in
from asklater.bot.slash_command import escalations
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

# Enough for a whole team clicking at once. The SDK's ten would miss Slack's three seconds.
LISTENER_THREADS = 64

Listener = Callable[[Interaction], Json | None]

_ACTIONS: dict[Act, Listener] = {
    Act.CHOOSE: clicks.choose,
    Act.READ: read,
    Act.TURN: private_views.turn,
    Act.MENU: use_control,
    Act.CONTROL: use_control,
    Act.CONFIRM: clicks.confirm_group,
    Act.UNDO: clicks.undo,
    Act.REVIEW: review_all.step,
    Act.BULK: clicks.accept_routine,
    Act.GRADE: insights.grade,
    Act.ACCEPT: insights.accept,
    Act.REVOKE: insights.revoke,
    Act.LIFT: private_views.lift_pause,
}


def build_app(bot: Bot) -> App:
    # With this set, even empty, Bolt turns OAuth on and discards the bot token.
    os.environ.pop("SLACK_CLIENT_ID", None)
    app = App(
        # Bolt sets the level of the logger that has this name, so it mustn't be the package's.
        name="slack_bolt.asklater",
        client=bot.client,
        # Bolt's own would call Slack in the path of a click.
        authorize=lambda: AuthorizeResult(
            enterprise_id=None, team_id=bot.people.team_id, bot_token=bot.client.token
        ),
        # The socket needs no signatures, and HttpConnection checks them before Bolt parses anything.
        request_verification_enabled=False,
        # A listener acknowledges last, so it runs on the request's thread. Bolt would poll another for that.
        process_before_response=True,
        logger=_errors_only("slack_bolt"),
    )
    # Any name, since a workspace may have had to rename the command.
    app.command(re.compile(".*"))(_acknowledging(bot, escalations))
    for act, listener in _ACTIONS.items():
        app.action(re.compile(f"^{act}:"))(_acknowledging(bot, listener))
    for control in MENU:
        if isinstance(control, Form):
            app.view(control.name)(_acknowledging(bot, control.submit))
    app.event("app_home_opened")(_acknowledging(bot, clicks.open_home))
    return app


def _acknowledging(bot: Bot, listener: Listener) -> Callable[..., BoltResponse]:
    """Acknowledge after the listener's commit, so that an acknowledged click is never lost."""

    def handle(ack: Ack, body: Json) -> BoltResponse:
        context, interaction, answer = bot.context, Interaction(bot, body), None
        try:
            with context.database.person_waiting(), context.clicks.handling(refs_in(body), context.clock()):
                answer = listener(interaction)
        except Exception as error:
            log.error("Handling a %s failed: %s", body.get("type", "command"), cause_of(error), exc_info=True)
            if body.get("type") == "view_submission":
                # The form stays open, with what was typed.
                answer = beside_first_input(interaction, replies.FAILED)
            else:
                interaction.tell(replies.say(replies.FAILED))
            if body.get("type") == "block_actions":
                # That apology may be lost too. Unacknowledged, the click gets Slack's own warning.
                return BoltResponse(status=500)
        return ack(answer or "")

    return handle


def _errors_only(name: str) -> logging.Logger:
    """Return a logger that logs only errors. Below that level Bolt logs request bodies."""
    logger = logging.getLogger(name)
    logger.setLevel(logging.ERROR)
    return logger
