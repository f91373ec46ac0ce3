"""No fault in evidence costs the question, and each gets a warning that names its field."""

import json

import pytest

from asklater import Client, Evidence, Packet
from asklater.domain.packet import readable
from tests.support.configs import NO_BUDGET
from tests.support.packets import packet

SOUND = {"kind": "log", "title": "CI", "text": "ok"}
FAULTS = [
    (SOUND | {"kind": "video"}, "evidence[1].kind: must be 'diff', 'code', 'log' or 'table'"),
    (SOUND | {"text": "x" * 200_000}, "evidence[1].text: has 200,000 characters; shorten it to 30,000"),
    (SOUND | {"text": "a\0b"}, "evidence[1].text: contains a NUL"),
    (SOUND | {"text": "a\ud800b"}, "evidence[1].text: contains a NUL character or half"),
    (SOUND | {"title": None}, "evidence[1].title: must be a string"),
    ({"kind": "log", "title": "CI"}, "evidence[1].text: is required"),
    ("some text", "evidence[1]: must be an object"),
]


@pytest.mark.parametrize(("piece", "warning"), FAULTS, ids=range(len(FAULTS)))
def test_an_unsound_piece_is_left_out(rig, piece, warning):
    sent = packet(evidence=[SOUND, piece])
    for receipt in (rig.send(sent), rig.send(json.dumps(sent, indent=1).encode())):
        assert (receipt["status"], [each[: len(warning)] for each in receipt["warnings"]]) == (
            "pending",
            [warning],
        )
    assert readable(rig.record().packet.evidence) == ([Evidence(**SOUND)], 1)


def test_evidence_has_limits_of_its_own(rig):
    receipt = rig.send(packet(evidence=[SOUND | {"text": "😀" * 15_000}] * 5 + [SOUND]))
    assert receipt["warnings"] == ["evidence has 6 items; only the first 5 are shown"]
    assert len(readable(rig.record().packet.evidence)[0]) == 5
    assert (
        "the limit is 65,536"
        in rig.send(packet("p-2", evidence=[SOUND], blast_radius="x" * 70_000))["errors"][0]["message"]
    )


def test_what_the_first_release_kept_as_unknown_fields_still_passes(rig):
    receipt = rig.send(packet(evidence="see the ticket", extendable="no", follow="up"))
    assert (receipt["status"], len(receipt["warnings"])) == ("pending", 3)


def test_the_client_leaves_out_what_redis_should_not_carry(live_rig, redis_url):
    with Client(redis_url) as client:
        receipt = client.ask(packet(evidence=[SOUND | {"text": "x" * 5_000_000}, SOUND | {"text": b"bytes"}]))
        assert [each.partition(":")[0] for each in receipt.warnings] == [
            "evidence[0].text",
            "evidence[1].text",
        ]
        assert receipt.status == "pending"
        typed = client.ask(Packet(**packet("p-2", evidence=[Evidence(**SOUND)])))
        assert (typed.warnings, live_rig.record("p-2").packet.evidence) == ([], [SOUND])


def test_a_field_of_that_name_from_an_earlier_agent_is_kept_as_sent(closed_office):
    office = closed_office.open(**NO_BUDGET)
    office.push(packet(evidence={"url": "https://ci/1"}))
    assert office.record().document["evidence"] == {"url": "https://ci/1"}
