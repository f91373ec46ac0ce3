"""What reviewers find in the channel."""

import pytest

from asklater.sandbox import text_of
from tests.support.office import CHANNEL, MONDAY, REVIEWER, SECOND, option_buttons
from tests.support.packets import packet

UNLIMITED = {"budget": "unlimited"}


def many(number, **changes):
    return [packet(f"p-{n}", question=f"Question <{n}>?", **changes) for n in range(number)]


def test_the_digest_comes_at_its_time_and_mentions_the_reviewers(office):
    office.push(packet())
    office.pass_time(minutes=59)
    assert office.slack.messages() == []

    office.pass_time(minutes=1)
    [digest] = office.slack.messages(CHANNEL)
    assert digest.text.startswith("1 decision is waiting")
    assert office.slack.pings(digest) == {REVIEWER, SECOND}


def test_nothing_is_posted_when_there_is_nothing_to_say(office):
    office.pass_time(hours=1)
    assert office.digest() == office.slack.messages() == []


def test_a_card_holds_all_that_is_needed_to_decide(office):
    action = {
        "tool": "send_email",
        "params": {"to": "ops@example.com", "body": "Hello\nall"},
        "option_key": "a",
    }
    office.push(packet(action=action, context="Before:\n```sql\nSELECT *\n  FROM t\n```\nafter"))
    [digest] = office.digest()

    deadline = int(MONDAY.timestamp()) + 2 * 86400
    for expected in (
        "Should the export read from the replica or the primary?",
        "1 · Use the replica (recommended) — Rows may be a minute old",
        "2 · Stay on the primary (safe) — Checkout stays slow at night",
        "Why 1 (high confidence): Nobody needs the last minute",
        "If it's wrong: The nightly export only",
        "Option 1 runs send_email with\nto: ops@example.com\nbody:\nHello\nall",
        "Can't be undone",
        f"If nobody answers by <!date^{deadline}^",
        "the branch is aborted and nothing runs",
    ):
        assert expected in text_of(digest)
    office.click("Read all…")
    assert "Tried: Measured the replica's lag for a week" in text_of(office.modal())
    parts = [
        part for block in office.modal().blocks if block["type"] == "rich_text" for part in block["elements"]
    ]
    assert "SELECT *\n  FROM t" in [text_of(p) for p in parts if p["type"] == "rich_text_preformatted"]
    assert ["confirm" in button for button in option_buttons(digest)[:2]] == [True, False]


@pytest.mark.parametrize(("number", "shown"), [(37, 37), (200, 100)])
def test_each_packet_appears_once_or_is_counted_as_waiting(closed_office, number, shown):
    office = closed_office.open(escalation_policy=UNLIMITED)
    office.push(*many(number))
    first, *pages = office.digest()

    questions = [line for line in office.posted().splitlines() if line.startswith("Question <")]
    assert questions == [f"Question <{n}>?" for n in range(shown)]
    assert {page.thread_ts for page in pages} == {first.ts}
    assert not any(office.slack.pings(page) for page in pages)
    assert ("100 more than this digest's cards" in text_of(first)) == (number > shown)
    assert [call for call in office.slack.calls if call.error] == []


def test_cards_are_ordered_by_risk_and_then_by_deadline(closed_office):
    office = closed_office.open(escalation_policy=UNLIMITED)
    office.push(
        packet("late", question="Q late", timeout="P3D"),
        packet("soon", question="Q soon"),
        packet("security", question="Q security", category="Security Boundary"),
        packet("final", question="Q final", reversible=False),
        packet("urgent", question="Q urgent", urgent=True, urgent_reason="On fire"),
    )
    lines = "\n".join(map(text_of, office.digest())).splitlines()
    assert [line[2:] for line in lines if line[:2] == "Q "] == ["urgent", "final", "security", "soon", "late"]


def test_the_report_counts_what_was_settled_without_a_person(office):
    office.push(packet("seen", timeout="PT10M"))
    office.digest()
    office.push(
        packet("unseen", timeout="PT10M", default_action="abort_branch"),
        packet("over"),
        packet("style", category="naming_and_style"),
    )
    office.pass_time(hours=1)

    report = text_of(office.slack.messages()[-1])
    assert "1 timed out, never shown · 1 timed out · 1 over budget · 1 by policy" in report
    assert "1 aborted branch needs follow-up" in report
    assert "follow up on T-1, unseen" in report
    assert office.digest() == []


def test_an_urgent_packet_is_posted_at_once(office):
    office.push(packet(urgent=True, urgent_reason="The export starts in ten minutes"))
    [post] = office.slack.messages()
    assert "Why now: The export starts in ten minutes" in text_of(post)
    assert office.slack.pings(post) == {REVIEWER, SECOND}


def test_last_calls_share_one_quiet_thread_between_digests(office):
    for name in ("one", "two"):
        office.push(packet(name, reversible=False, timeout="PT30M"))
    first, second = office.slack.messages()
    assert (first.thread_ts, second.thread_ts) == (None, first.ts)
    assert office.slack.pings(first) == office.slack.pings(second) == set()

    office.pass_time(hours=1)
    office.push(packet("three", reversible=False, timeout="PT30M"))
    assert office.slack.messages()[-1].thread_ts is None


def test_a_timeout_can_start_when_the_card_is_shown(office):
    office.push(packet(timeout="PT10M", timeout_starts="shown"))
    office.pass_time(hours=1)
    assert office.status()["expires_at"] == "2026-03-02T09:10:00Z"
    assert f"<!date^{int(MONDAY.timestamp()) + 4200}^" in office.posted()

    office.pass_time(minutes=10)
    assert (office.status()["source"], office.status()["outcome"]) == ("timeout", "option")


def test_agent_text_notifies_nobody_and_is_never_markup(closed_office):
    office = closed_office.open(slack={"channel": "#agent-review", "reviewers": "anyone"})
    bait = "<!channel> @here <@U0SECOND01> *x* <https://example.com|y> &amp;"
    options = [{"key": key, "description": bait, "consequence": bait} for key in "ab"]
    texts = dict.fromkeys(("question", "context", "raised_by", "task_id", "urgent_reason", "category"), bait)
    office.push(packet(bait, urgent=True, options=options, **texts), packet(timeout="PT1S", **texts))
    office.pass_time(hours=1)

    assert bait in office.posted()
    # The one mention is the urgent heading's own.
    assert [office.slack.pings(message) for message in office.slack.messages()] == [{"channel"}, set()]
    assert office.slack.messages()[0].text.count("<!channel>") == 1


def test_secrets_and_resume_state_never_reach_slack(closed_office):
    office = closed_office.open(tools={"deploy": {"mask": ["*token*"]}})
    action = {"tool": "deploy", "params": {"env": {"API_TOKEN": "hunter2"}}, "option_key": "a"}
    office.push(packet(action=action, resume={"cursor": "opaque-state"}))
    office.digest()
    office.click("1 ·")

    assert office.status()["params"] == action["params"]
    assert "API_TOKEN" in str(office.slack.calls)
    assert "hunter2" not in str(office.slack.calls) and "opaque-state" not in str(office.slack.calls)


def test_a_word_after_a_fence_is_kept_and_twins_get_different_buttons(office):
    texts = ["Migrate the orders table tonight", "Migrate the orders table on Sunday", "Do nothing"]
    options = [{"key": k, "description": d, "consequence": "-"} for k, d in zip("abc", texts, strict=True)]
    office.push(packet(context="```users\norders\n```", options=options))
    office.digest()
    office.click("Read all…")
    assert "users\norders" in text_of(office.modal())
    labels = [button["text"]["text"] for button in office.card()[1][:3]]
    assert labels == ["1 · …tonight", "2 · …on Sunday", "3 · Do nothing"]


def test_a_timeout_that_starts_when_shown_is_ordered_by_its_real_deadline(office):
    office.push(
        packet(question="Later"), packet("p-2", question="Soon", timeout="PT9M", timeout_starts="shown")
    )
    office.digest()
    assert office.posted().index("Soon") < office.posted().index("Later")


def test_routes_that_share_a_channel_share_its_last_call(closed_office):
    office = closed_office.open(routes=[{"category": "security_boundary", "approvals": 2}])
    office.push(packet(reversible=False, timeout="PT9M"))
    office.push(packet("p-2", category="security_boundary", timeout="PT9M"))
    first, second = office.slack.messages()
    assert second.thread_ts == first.ts


def test_an_abort_on_a_removed_route_is_still_reported(closed_office):
    office = closed_office.open(routes=[{"agent": "coder", "channel": "C0SECURITY"}])
    office.push(packet(default_action="abort_branch", timeout="PT1M"))
    office.pass_time(minutes=2)
    office.open().digest()
    assert "1 aborted branch needs follow-up" in office.posted()
