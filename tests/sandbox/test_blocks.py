import pytest

from asklater.sandbox import Message, problems, text_of, view_problems

from .kit import actions, button, field, menu, modal, options, plain, rich, section


def confirmed(title="Sure?", text="Really?"):
    return button(
        confirm={"title": plain(title), "text": plain(text), "confirm": plain("Yes"), "deny": plain("No")}
    )


def one_option(label="A", value="a"):
    return {"type": "overflow", "options": [{"text": plain(label), "value": value}]}


LIMITS = {
    "blocks": (50, lambda n: [{"type": "divider"}] * n),
    "section": (3000, lambda n: [section("x" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "field": (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "actions": (25, lambda n: [actions(*(button(action_id=str(i)) for i in range(n)))]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "label": (75, lambda n: [actions(button("x" * n))]),
    "value": (2000, lambda n: [actions(button(value="x" * n))]),
    "action id": (255, lambda n: [actions(button(action_id="x" * n))]),
    "confirm title": (100, lambda n: [actions(confirmed(title="x" * n))]),
    "confirm text": (300, lambda n: [actions(confirmed(text="x" * n))]),
    "menu": (5, lambda n: [actions(menu(*map(str, range(n))))]),
    "option label": (75, lambda n: [actions(one_option(label="x" * n))]),
    "option value": (150, lambda n: [actions(one_option(value="x" * n))]),
    "input": (3000, lambda n: [field("a", initial_value="x" * n)]),
    "radio buttons": (10, lambda n: [field("a", "radio_buttons", options=options(*map(str, range(n))))]),
    "all text": (11_000, lambda n: [rich({"type": "text", "text": "x" * n})]),
}


@pytest.mark.parametrize(("limit", "build"), LIMITS.values(), ids=LIMITS)
def test_each_limit_is_exact(limit, build):
    assert problems(build(limit)) == []
    assert f"at most {limit}" in problems(build(limit + 1))[0]


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        ([rich({"type": "text", "text": ""})], "empty"),
        ([actions(menu())], "empty"),
        ([{"type": "section"}], "needs text"),
        ([actions(button(), button())], "action_id 'go' is used 2 times"),
        ([{"type": "divider", "block_id": "a"}] * 2, "block_id 'a' is used 2 times"),
        ([actions(button(style="default"))], "one of primary, danger"),
        ([actions(button(disabled=True))], "disabled is not a known property"),
        (
            [field("a", "static_select", options=options("a"), initial_option=options("b")[0])],
            "initial option",
        ),
        ([field("a", "number_input", is_decimal_allowed=True)], "only in a modal"),
        (["text"], "type must be"),
    ],
)
def test_malformed_blocks_are_named(blocks, reason):
    assert reason in problems(blocks)[0]


def test_views_have_limits_of_their_own():
    assert view_problems(modal(*[section("x" * 2000)] * 100)) == []
    assert "at most 100" in view_problems(modal(*[section("x")] * 101))[0]
    assert "at most 250000" in view_problems(modal(*[section("x" * 3000)] * 100))[0]
    assert "at most 24" in view_problems(modal(title="x" * 25))[0]
    assert "needs submit" in view_problems({"type": "modal", "title": plain("A"), "blocks": [field("a")]})[0]


@pytest.mark.parametrize(
    ("block", "pinged"),
    [
        (section("<!channel> <@U1> <!subteam^S1|team>", verbatim=True), {"channel", "U1", "S1"}),
        (section("@here and @backup, not me@everyone.test"), {"here", "U2"}),
        (section("@here &lt;!channel&gt; <!date^1^{time}|now>", verbatim=True), set()),
        ({"type": "section", "text": plain("<!channel> @here")}, set()),
        (rich({"type": "text", "text": "<!here>"}, {"type": "user", "user_id": "U1"}), {"U1"}),
    ],
)
def test_pings_follow_the_markup(slack, block, pinged):
    assert slack.pings(Message("C1", "1.0", blocks=[block])) == pinged


def test_the_fallback_text_pings_too(slack):
    assert slack.pings(Message("C1", "1.0", text="<!here> @channel")) == {"here"}


def test_text_reads_in_order_with_entities_undone():
    words = rich({"type": "text", "text": "Ask &amp; "}, {"type": "user", "user_id": "U1"})
    blocks = [section("a &lt; b"), words, actions(button("Approve", value="hidden"))]
    assert text_of(blocks) == "a < b\nAsk &amp; <@U1>\nApprove"
