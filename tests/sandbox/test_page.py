import pytest
from playwright.sync_api import expect

from .kit import actions, button, field, menu, modal, options, plain, rich, section

PHONE = {"width": 390, "height": 800}


@pytest.fixture
def page(browser, slack):
    page = browser.new_page(timezone_id="Asia/Tokyo")
    page.set_default_timeout(10_000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(slack.url)
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def post(client):
    return lambda *blocks, **more: client.chat_postMessage(channel="C1", text="Hi", blocks=blocks, **more)[
        "ts"
    ]


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_markup_is_drawn_and_text_stays_text(page, post):
    post(
        section("*Ask* <@U2> in <#C1> _by <!date^1894010400^{date_short_pretty} {time}|soon>_ `a_b_c`"),
        section("&lt;img src=x&gt; &amp;lt; <javascript:void(0)|link>"),
        rich({"type": "text", "text": "<b>*raw*</b>", "style": {"strike": True}}),
    )
    message = page.get_by_role("article")
    expect(message).to_contain_text("Ask @Backup in #reviews by Today 7:00 PM a_b_c")
    expect(message).to_contain_text("<img src=x> &lt; link")
    expect(message.locator("s")).to_have_text("<b>*raw*</b>")
    expect(message.locator(".block b")).to_have_text(["Ask"])
    expect(message.get_by_role("link")).to_have_text(["#reviews"])


def test_right_to_left_text_starts_at_the_right(page, post):
    post(rich({"type": "text", "text": "להחזיר את הכסף?"}), rich({"type": "text", "text": "Refund it?"}))
    starts = """node => {
        const text = document.createRange();
        text.selectNodeContents(node);
        return text.getBoundingClientRect().left - node.closest(".block").getBoundingClientRect().left;
    }"""
    assert page.get_by_text("להחזיר").evaluate(starts) > 100 > page.get_by_text("Refund it?").evaluate(starts)


def test_clicks_come_from_the_chosen_person_and_only_once_confirmed(page, post, app, slack):
    clicks = []

    def record(ack, body, action):
        clicks.append((body["user"]["id"], action.get("selected_option", action)["value"]))
        ack()

    app.action("go")(record)
    app.action("more")(record)
    confirm = {
        "title": plain("Sure?"),
        "text": plain("For good"),
        "confirm": plain("Yes"),
        "deny": plain("No"),
    }
    post(actions(button("Delete", value="p1", confirm=confirm), menu("edit", "reject")))
    press(page, "Delete")
    press(page.get_by_role("alertdialog"), "No")
    page.get_by_label("You are").select_option(label="Backup")
    press(page, "Delete")
    with page.expect_response("**/page/click"):
        press(page.get_by_role("alertdialog"), "Yes")
    press(page, "More options")
    with page.expect_response("**/page/click"):
        page.get_by_role("menuitem", name="Reject").click()
    assert clicks == [("U2", "p1"), ("U2", "reject")]


def test_a_commands_answer_is_visible_only_to_its_author(page, app):
    app.command("/escalations")(lambda ack, command: ack(f"You asked for {command['text']}"))
    page.get_by_label("Command").fill("/escalations help")
    press(page, "Send")
    expect(page.get_by_role("article")).to_contain_text("Only visible to you")
    expect(page.get_by_role("article")).to_contain_text("You asked for help")
    page.get_by_label("You are").select_option(label="Backup")
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_form_shows_errors_and_keeps_typing_across_updates(page, post, app, slack, client):
    choices = options("first", "second")
    fields = [field("note"), field("redo", "checkboxes", options=choices), field("who", "users_select")]
    saved = {}

    @app.action("go")
    def edit(ack, body):
        ack()
        client.views_open(trigger_id=body["trigger_id"], view=modal(*fields))

    @app.view("form")
    def save(ack, view):
        saved.update({id: block["value"] for id, block in view["state"]["values"].items()})
        ack()

    post(actions(button()))
    press(page, "Go")
    form = page.get_by_role("dialog", name="Edit")
    form.get_by_label("Note").fill("Half a thought")
    client.views_update(view_id=slack.modal("U1").id, view=modal(section("Updated"), *fields))
    expect(form).to_contain_text("Updated")
    expect(form.get_by_label("Note")).to_be_focused()
    form.get_by_role("checkbox", name="Second").check()
    press(form, "Save")
    expect(form.get_by_role("alert")).to_have_text("Please complete this required field.")
    form.get_by_label("Who").select_option(label="Backup")
    press(form, "Save")
    expect(form).to_be_hidden()
    assert saved["note"]["value"] == "Half a thought"
    assert (saved["redo"]["selected_options"], saved["who"]["selected_user"]) == (choices[1:], "U2")


def test_home_is_published_when_opened(page, app, client):
    home = {"type": "home", "blocks": [section("Your queue")]}
    app.event("app_home_opened")(lambda event: client.views_publish(user_id=event["user"], view=home))
    press(page, "Home")
    expect(page.get_by_role("region", name="Home")).to_have_text("Your queue")


def test_a_thread_fills_a_phone(page, post):
    page.set_viewport_size(PHONE)
    post(section("Page 2"), thread_ts=post(section("Page 1")))
    press(page, "1 reply")
    thread = page.get_by_role("complementary", name="Thread")
    expect(thread).to_contain_text("Page 2")
    assert thread.bounding_box() == {"x": 0, "y": 0, **PHONE}
    press(page, "Close thread")
    expect(page.get_by_text("Page 2")).to_have_count(0)


def test_a_channel_opens_at_the_top_of_its_newest_message_and_holds_still(page, post, client):
    cards = [section(f"Card {n}.\nline\nline") for n in range(40)]
    post(*[section("Older")] * 40)
    ts = post(*cards)
    page.reload()
    expect(page.get_by_text("Card 0.")).to_be_in_viewport()
    reading = page.get_by_text("Card 20.")
    reading.scroll_into_view_if_needed()
    before = reading.bounding_box()["y"]
    client.chat_update(channel="C1", ts=ts, text="Hi", blocks=[section("Decided"), *cards[3:]])
    post(section("Later"))
    expect(page.get_by_role("button", name="New message")).to_be_visible()
    assert reading.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_a_click_that_nobody_acknowledges_says_so(page, post, slack):
    slack.ack_timeout = 0.05
    post(actions(button()))
    press(page, "Go")
    expect(page.get_by_role("alert")).to_contain_text("didn't connect")
