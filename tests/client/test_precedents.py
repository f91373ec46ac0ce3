import pytest

from asklater import Unreachable
from tests.support.packets import packet


def test_precedents_are_objects_and_text(client, live_rig):
    client.ask(packet(category="Queries"))
    live_rig.choose("p-1", "b")
    found = client.precedents(category="queries", task_id="T-1")
    [only] = found
    assert (only.recommended, only.chosen, only.overridden) == (
        "Use the replica",
        "Stay on the primary",
        True,
    )
    assert only.decided_at == client.wait("p-1", 10).decided_at.replace(
        microsecond=only.decided_at.microsecond
    )
    assert f"{found}" == found.text and 'The reviewer chose "Stay on the primary".' in found.text
    assert client.precedents(tool="send_email") == []


def test_no_answer_is_not_mistaken_for_no_precedent(client, impatient):
    with pytest.raises(Unreachable, match="didn't report precedents"):
        client.precedents()
    with pytest.raises(ValueError, match="limit"):
        client.precedents(limit=0)
