from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from .kit import section

METADATA = {"event_type": "digest", "event_payload": {"page": 1}}


def refusal(call, **params):
    with pytest.raises(SlackApiError) as caught:
        call(**params)
    return caught.value.response


def post(client, text="Hi", channel="C1", **more):
    return client.chat_postMessage(channel=channel, text=text, **more)["ts"]


def test_tokens_and_scopes_are_checked(slack, client):
    assert "chat:write" in client.auth_test().headers["x-oauth-scopes"].split(",")
    assert refusal(WebClient("xoxb-wrong", base_url=slack.api_url).auth_test)["error"] == "invalid_auth"
    assert (
        refusal(client.apps_connections_open, app_token=slack.bot_token)["error"] == "not_allowed_token_type"
    )
    slack.use_first_manifest()
    assert refusal(client.users_info, user="U1")["needed"] == "users:read"
    slack.scopes.add("users:read")
    assert client.users_info(user="U1")["user"]["real_name"] == "Reviewer"


def test_posting_needs_a_live_channel_that_the_bot_is_in(slack, client):
    slack.add_channel("C2", "other", member=False)
    slack.archive("C1")
    errors = [refusal(post, client=client, channel=channel)["error"] for channel in ("C1", "C2", "#nowhere")]
    assert errors == ["is_archived", "not_in_channel", "channel_not_found"]
    slack.unarchive("C1")
    post(client, channel="#reviews")
    assert [m.channel for m in slack.messages()] == ["C1"]


def test_size_errors_have_slacks_names(slack, client):
    assert refusal(post, client=client, blocks=[section("")])["error"] == "invalid_blocks"
    long = [section("x" * 3000)] * 4
    assert refusal(post, client=client, blocks=long)["error"] == "msg_blocks_too_long"
    assert refusal(client.api_call, api_method="blocks.validate", json={"blocks": [section("")]})["errors"]
    slack.max_message_text = 12_000
    ts = post(client, "é" * 2001, blocks=long)
    assert refusal(client.chat_update, channel="C1", ts=ts, text="é" * 2001)["error"] == "msg_too_long"


def test_an_update_keeps_metadata_and_needs_its_message(slack, client):
    ts = post(client, metadata=METADATA)
    client.chat_update(channel="C1", ts=ts, text="New")
    assert [(m.text, m.metadata) for m in slack.messages()] == [("New", METADATA)]
    slack.delete_message("C1", ts)
    assert refusal(client.chat_update, channel="C1", ts=ts, text="New")["error"] == "message_not_found"


def test_history_pages_newest_first_and_leaves_out_replies(slack, client, clock):
    old = post(client, "old")
    clock.advance(100)
    for text in "abc":
        post(client, text, metadata=METADATA)
    post(client, "reply", thread_ts=old)
    slack.page_size = 2
    since = str(clock.now.timestamp() - 60)
    pages = [page["messages"] for page in client.conversations_history(channel="C1", oldest=since)]
    assert [[m["text"] for m in page] for page in pages] == [["c", "b"], ["a"]]
    assert pages[0][0]["metadata"] == {"event_type": "digest"}
    full = client.conversations_history(channel="C1", include_all_metadata=True)
    assert full["messages"][0]["metadata"] == METADATA
    thread = client.conversations_replies(channel="C1", ts=old, oldest=since)["messages"]
    assert [m["text"] for m in thread] == ["old", "reply"]


def test_a_channel_takes_a_burst_of_five_then_one_post_a_second(slack, client, clock):
    slack.add_channel("C2", "other")
    for _ in range(5):
        post(client)
    limited = refusal(post, client=client, channel="#reviews")
    assert (limited.status_code, limited.headers["Retry-After"]) == (429, "1")
    post(client, channel="C2")
    clock.advance(1)
    post(client)
    assert refusal(post, client=client)["error"] == "ratelimited"


def test_waiting_out_retry_after_is_enough(slack, client, clock):
    slack.set_group("S1", ["U1"])
    for _ in range(20):
        client.usergroups_users_list(usergroup="S1")
    assert refusal(client.usergroups_users_list, usergroup="S1").headers["Retry-After"] == "3"
    clock.advance(3)
    assert client.usergroups_users_list(usergroup="S1")["users"] == ["U1"]


@pytest.mark.parametrize(
    ("how", "raised", "posted"),
    [
        ("fatal_error", SlackApiError, 0),
        ("429", SlackApiError, 0),
        ("500", SlackApiError, 0),
        ("drop", ConnectionError, 0),
        ("lose_reply", ConnectionError, 1),
    ],
)
def test_a_fault_strikes_once(slack, client, how, raised, posted):
    slack.fail("chat.postMessage", how)
    client.auth_test()
    with pytest.raises(raised):
        post(client)
    assert len(slack.messages()) == posted
    post(client)
    assert [call.error is None for call in slack.calls] == [True, False, True]


def test_a_stalled_call_goes_through_when_healed(slack, client):
    slack.fail("*", "stall", times=None)
    with ThreadPoolExecutor() as pool:
        posting = pool.submit(post, client)
        slack.wait_for(lambda: slack.stalled)
        assert slack.messages() == []
        slack.heal()
        assert posting.result() == slack.messages()[0].ts


def test_stopping_frees_stalled_callers_and_a_restart_keeps_the_address(slack, client):
    slack.fail("chat.postMessage", "stall")
    with ThreadPoolExecutor() as pool:
        posting = pool.submit(post, client)
        slack.wait_for(lambda: slack.stalled)
        slack.stop()
        assert isinstance(posting.exception(timeout=5), ConnectionError)
    slack.start()
    assert post(client) == slack.messages()[0].ts


def test_waiting_in_vain_raises(slack):
    with pytest.raises(TimeoutError):
        slack.wait_for(slack.messages, timeout=0)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(slack, headers, status):
    connection = HTTPConnection(urlsplit(slack.url).netloc)
    connection.request("GET", "/api/auth.test", headers=headers)
    assert connection.getresponse().status == status
    connection.close()


@pytest.mark.parametrize(
    ("text", "in_thread", "notified"),
    [
        ("<@U1> <@U2>", False, {"U1"}),
        ("<!subteam^S1>", True, {"U3"}),
        ("<!channel>", False, {"U1", "U3"}),
        ("<!here>", False, {"U1"}),
        ("<!channel>", True, set()),
    ],
)
def test_a_mention_notifies_only_people_in_the_channel(slack, client, text, in_thread, notified):
    slack.add_user("U3", "Away")
    slack.away.add("U3")
    slack.set_group("S1", ["U2", "U3"])
    slack.leave("C1", "U2")
    post(client, text, thread_ts=post(client) if in_thread else None)
    assert slack.notified(slack.messages()[-1]) == notified
    assert client.conversations_members(channel="C1")["members"][1:] == ["U1", "U3"]
