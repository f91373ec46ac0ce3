"""Slack's Retry-After on the calls that follow a click. The SDK leaves it to the app."""

from asklater.sandbox import text_of
from tests.support.office import REVIEWER, STRANGER
from tests.support.packets import packet
from tests.support.waiting import eventually


def test_limited_replies_wait_or_take_another_way(office):
    def errors_of(method):
        return [call.error for call in slack.calls if call.method == method]

    slack = office.slack
    office.push(packet(), packet("p-2", task_id="T-2"))
    office.digest()
    office.click("Use the replica", "p-2")
    office.press("Read all", office.command("show p-2"))
    modal = slack.modal(REVIEWER)
    for method in ("views.open", "views.update", "views.publish", "chat.postEphemeral"):
        slack.fail(method, "429")

    office.press("Needed another tab", modal)
    slack.open_home(REVIEWER)
    eventually(lambda: errors_of("views.update") == errors_of("views.publish") == ["ratelimited", None])
    assert "Your queue" in text_of(slack.home(REVIEWER))

    office.click("Use the replica", user=STRANGER)
    assert "reviewer" in office.told(STRANGER)
    assert (errors_of("chat.postEphemeral"), errors_of("response_url")[-1]) == (["ratelimited"], None)

    # The trigger wouldn't outlast the pause.
    office.click("Reject…")
    assert "try again in 1 s" in office.told()


def test_a_paused_method_is_not_called(office, monkeypatch):
    now = [0]
    monkeypatch.setattr("asklater.bot.slack.monotonic", lambda: now[0])
    office.push(packet())
    office.digest()
    office.slack.fail("views.open", "429")
    for now[0] in (0, 0.9, 1):
        office.click("Reject…")
    assert [call.error for call in office.slack.calls if call.method == "views.open"] == ["ratelimited", None]


def test_a_limited_refresh_of_home_is_made_later(office, monkeypatch):
    monkeypatch.setattr("asklater.bot.slack.monotonic", lambda: office.now.timestamp())
    office.push(packet())
    office.digest()
    office.slack.open_home(REVIEWER)
    office.settle()
    office.slack.fail("views.publish", "429")
    office.click("Use the replica")
    assert "✅ Use the replica" in text_of(office.slack.home(REVIEWER))
