import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from asklater.sandbox import InputRefused, NoAck, controls, text_of

from .kit import actions, button, field, menu, modal, options, section

BLOCKS = [actions(button(value="p1"), menu("edit", "reject"), block_id="card")]


@pytest.fixture
def click(app, slack):
    """Click as U1, and return the payload that the app got."""
    bodies = Queue()

    def record(ack, body):
        bodies.put(body)
        ack()

    app.action("go")(record)
    app.action("more")(record)

    def click(surface, index=0, option=None, user="U1"):
        slack.click(user, surface, controls(surface)[index], option)
        return bodies.get_nowait()

    return click


@pytest.fixture
def card(slack, client):
    client.chat_postMessage(channel="C1", text="Digest", blocks=BLOCKS)
    return slack.messages()[0]


@pytest.fixture
def show(client, click, card):
    return lambda view: client.views_open(trigger_id=click(card)["trigger_id"], view=view)


def test_a_click_on_a_message_names_the_person_the_place_and_the_button(slack, click, card):
    slack.add_user("W9", "Partner", team_id="TOTHER")
    body = click(card, user="W9")
    assert (body["user"]["team_id"], body["team"]["id"]) == ("TOTHER", slack.team_id)
    assert (body["channel"]["id"], body["message"]["ts"]) == ("C1", card.ts)
    assert body["actions"][0].items() >= {"block_id": "card", "action_id": "go", "value": "p1"}.items()
    assert click(card, user="UNEW")["user"]["team_id"] == slack.team_id
    assert click(card, 1, "Reject")["actions"][0]["selected_option"]["value"] == "reject"


def test_each_surface_has_its_own_payload_shape(slack, client, click, card, show):
    client.chat_postMessage(channel="C1", text="Page 2", blocks=BLOCKS, thread_ts=card.ts)
    client.chat_postEphemeral(channel="C1", user="U1", text="Queue", blocks=BLOCKS)
    client.views_publish(user_id="U1", view={"type": "home", "blocks": BLOCKS})
    show(modal(*BLOCKS))

    def shape(surface):
        return click(surface).keys() & {"channel", "message", "response_url", "view"}

    assert click(slack.messages()[1])["container"]["thread_ts"] == card.ts
    assert shape(card) == {"channel", "message", "response_url"}
    assert shape(slack.ephemerals("U1")[0]) == {"channel", "response_url"}
    assert shape(slack.home("U1")) == shape(slack.modal("U1")) == {"view"}


def test_a_button_that_has_gone_can_be_clicked_on_a_stale_copy(slack, client, click, card):
    client.chat_update(channel="C1", ts=card.ts, text="Decided")
    assert slack.messages()[0].blocks == []
    assert click(card)["actions"][0]["value"] == "p1"


def test_two_people_click_at_once(slack, app, card):
    both = threading.Barrier(2, timeout=2)

    @app.action("go")
    def meet(ack):
        both.wait()
        ack()

    with ThreadPoolExecutor() as pool:
        acks = list(pool.map(lambda user: slack.click(user, card, controls(card)[0]), ["U1", "U2"]))
    assert [ack.payload for ack in acks] == [{}, {}]


def test_silence_raises(slack, app, card):
    slack.ack_timeout = 0.05
    with pytest.raises(NoAck, match="didn't acknowledge"):
        slack.click("U1", card, controls(card)[0])


def test_each_payload_goes_to_one_connection_and_dropped_ones_come_back(slack, connect):
    connect().command("/escalations")(lambda ack: ack("first"))
    connect().command("/escalations")(lambda ack: ack("second"))
    slack.drop_sockets()
    slack.wait_for(lambda: slack.connections == 2)
    assert {slack.command("U1").payload["text"] for _ in range(2)} == {"first", "second"}
    assert [call.method for call in slack.calls].count("apps.connections.open") == 4


def test_a_commands_answer_is_private_and_checked(slack, app):
    app.command("/escalations")(lambda ack, command: ack(blocks=[section(command["text"])]))
    slack.command("U1", "help")
    assert [text_of(m) for m in slack.ephemerals("U1")] == ["help"]
    assert slack.messages() == slack.ephemerals("U2") == []
    with pytest.raises(NoAck, match="invalid_blocks"):
        slack.command("U1", "")


def test_an_acknowledgement_of_twenty_kibibytes_is_dropped_with_its_socket(slack, app):
    app.command("/escalations")(lambda ack, command: ack("é" * int(command["text"])))
    slack.command("U1", "3400")
    with pytest.raises(NoAck, match="bytes was dropped"):
        slack.command("U1", "3410")
    slack.wait_for(lambda: slack.connections == 0)
    assert len(slack.ephemerals("U1")) == 1


def test_a_form_must_be_answered_in_time(slack, app, show):
    answered = threading.Event()
    app.view("form")(lambda ack: answered.wait(5) and ack())
    show(modal(field("note", optional=True)))
    assert slack.ack_timeout == 3
    slack.ack_timeout = 0.05
    with pytest.raises(NoAck):
        slack.submit("U1")
    answered.set()
    assert slack.modal("U1")


def test_a_response_url_replaces_the_message_unless_told_not_to(slack, click, card):
    hook = WebhookClient(click(card)["response_url"])
    hook.send_dict({"text": "Too late", "replace_original": False, "thread_ts": card.ts})
    assert [(m.text, m.thread_ts) for m in slack.ephemerals("U1")] == [("Too late", card.ts)]
    assert slack.messages() == [card]
    hook.send(text="Oops")
    assert [(m.text, m.blocks) for m in slack.messages()] == [("Oops", [])]


def test_a_response_url_works_five_times_in_thirty_minutes(slack, clock, click, card):
    busy, late = (WebhookClient(click(card)["response_url"]) for _ in range(2))
    assert [busy.send(text="Hi").status_code for _ in range(6)] == [200] * 5 + [404]
    clock.advance(1801)
    assert "expired_url" in late.send(text="Hi").body


def test_a_trigger_works_once_and_for_three_seconds(client, clock, click, card):
    first, second = (click(card)["trigger_id"] for _ in range(2))
    client.views_open(trigger_id=first, view=modal())
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        client.views_open(trigger_id=first, view=modal())
    clock.advance(3.1)
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        client.views_open(trigger_id=second, view=modal())


def test_modals_stack_three_deep(slack, client, click, card, show):
    show(modal(title="1"))
    for title in "23":
        client.views_push(trigger_id=click(card)["trigger_id"], view=modal(title=title))
    with pytest.raises(SlackApiError, match="push_limit_reached"):
        client.views_push(trigger_id=click(card)["trigger_id"], view=modal())
    slack.close_modal("U1")
    assert slack.modal("U1").raw["title"]["text"] == "2"


def test_a_submission_reports_every_kind_of_input(slack, app, show):
    seen = {}

    @app.view("form")
    def save(ack, view):
        seen.update({id: block["value"] for id, block in view["state"]["values"].items()})
        ack()

    a, b = options("a", "b")
    show(
        modal(
            field("subject", initial_value="Hello"),
            field("note", optional=True),
            field("count", "number_input", is_decimal_allowed=False),
            field("pick", "static_select", options=[a, b], initial_option=a),
            field("redo", "checkboxes", options=[a, b]),
            field("who", "users_select"),
        )
    )
    slack.submit("U1", {"count": 0, "redo": ["b"], "who": "U2"})
    assert seen == {
        "subject": {"type": "plain_text_input", "value": "Hello"},
        "note": {"type": "plain_text_input", "value": None},
        "count": {"type": "number_input", "value": "0"},
        "pick": {"type": "static_select", "selected_option": a},
        "redo": {"type": "checkboxes", "selected_options": [b]},
        "who": {"type": "users_select", "selected_user": "U2"},
    }
    assert slack.modal("U1") is None


def test_errors_and_updates_keep_what_was_typed(slack, app, show):
    answers = [
        {"response_action": "errors", "errors": {"note": "Say more"}},
        {"response_action": "update", "view": modal(section("Sure?"), field("note"))},
        {"response_action": "errors", "errors": {"elsewhere": "Lost"}},
        {"response_action": "clear"},
    ]
    notes = []

    @app.view("form")
    def save(ack, view):
        notes.append(view["state"]["values"]["note"]["value"]["value"])
        ack(**answers.pop(0))

    show(modal(field("note")))
    slack.submit("U1", {"note": "no"})
    assert slack.modal("U1").errors == {"note": "Say more"}
    slack.submit("U1")
    assert "Sure?" in text_of(slack.modal("U1"))
    with pytest.raises(NoAck, match="invalid_errors"):
        slack.submit("U1")
    slack.submit("U1")
    assert (notes, slack.modal("U1")) == (["no"] * 4, None)


def test_the_form_stops_bad_input_before_the_app_sees_it(slack, show):
    count = field("count", "number_input", is_decimal_allowed=False, max_value="9")
    show(modal(field("needed"), field("short", max_length=3), count))
    with pytest.raises(InputRefused):
        slack.submit("U1", {"short": "four", "count": 10})
    assert slack.modal("U1").errors.keys() == {"needed", "short", "count"}


def test_an_update_with_an_old_hash_is_refused(client, show):
    view = show(modal())["view"]
    client.views_update(view_id=view["id"], hash=view["hash"], view=modal(title="New"))
    with pytest.raises(SlackApiError, match="hash_conflict"):
        client.views_update(view_id=view["id"], hash=view["hash"], view=modal(title="Old"))


def test_opening_home_lets_the_app_publish_it(slack, app):
    @app.event("app_home_opened")
    def publish(event, client):
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": [section("Your queue")]})

    slack.open_home("U1")
    assert text_of(slack.wait_for(lambda: slack.home("U1"))) == "Your queue"
    assert slack.home("U2") is None


def test_the_largest_view_reaches_the_app(slack, client, click):
    client.views_publish(
        user_id="U1", view={"type": "home", "blocks": [*BLOCKS, *[section("x" * 3000)] * 80]}
    )
    assert len(click(slack.home("U1"))["view"]["blocks"]) == 81
