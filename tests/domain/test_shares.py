"""How agents share a digest's places."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from asklater.domain.fair_shares import Candidate, share_places

URGENT, IRREVERSIBLE, ROUTINE = 0, 1, 3


def queue_of(*lanes):
    cards = [(rank, agent) for agent, rank, number in lanes for _ in range(number)]
    return [Candidate(seq, *card) for seq, card in enumerate(sorted(cards, key=lambda card: card[0]))]


def shares(*lanes, places=100, familiar=()):
    queue = queue_of(*lanes)
    return Counter(queue[seq].agent for seq in share_places(queue, places, familiar).seqs)


def test_within_a_class_agents_take_turns():
    assert shares(("a", ROUTINE, 5000), ("b", ROUTINE, 100), ("c", ROUTINE, 4)) == {"a": 48, "b": 48, "c": 4}


def test_risk_comes_first_among_agents_that_dont_flood():
    lanes = [("a", IRREVERSIBLE, 60), ("b", IRREVERSIBLE, 60), ("c", ROUTINE, 60)]
    assert shares(*lanes) == {"a": 45, "b": 45, "c": 10}


def test_urgency_buys_a_flood_no_more_than_its_share():
    assert shares(("a", URGENT, 20_000), ("b", URGENT, 1), ("b", ROUTINE, 30)) == {"a": 69, "b": 31}
    assert shares(("a", URGENT, 20_000), ("b", ROUTINE, 1), places=2) == {"a": 1, "b": 1}


def test_made_up_names_crowd_out_neither_another_class_nor_a_familiar_agent():
    crowd = [(f"name-{n}", URGENT, 1) for n in range(2000)]
    found = shares(*crowd, ("new", ROUTINE, 3), ("known", URGENT, 1), familiar={"known"})
    assert (found["new"], found["known"], found.total()) == (3, 1, 100)


lanes = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.integers(0, 30)), max_size=6)


@given(lanes, st.integers(1, 40))
def test_no_place_stays_empty_and_no_card_passes_a_riskier_one_of_its_class_and_agent(lanes, places):
    queue = queue_of(*lanes)
    chosen = share_places(queue, places).seqs
    assert len(set(chosen)) == min(places, len(queue))
    for lane in {(each.agent, each.rank) for each in queue}:
        taken = [each.seq in chosen for each in queue if (each.agent, each.rank) == lane]
        assert taken == sorted(taken, reverse=True)


def test_one_agent_alone_keeps_the_order_of_risk():
    queue = queue_of(("a", URGENT, 3), ("a", IRREVERSIBLE, 30), ("a", ROUTINE, 30))
    assert sorted(share_places(queue, 20).seqs) == list(range(20))
