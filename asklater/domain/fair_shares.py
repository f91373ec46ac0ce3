"""Sharing a reviewer's attention between agents, so that one that loops drowns no other."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

WINDOW = timedelta(minutes=10)
MOST_MENTIONS = 5  # on a route, in a window
# Between digests, more cards than these in a window would only keep Slack too busy to post the others.
MOST_CARDS_AN_AGENT, MOST_CARDS, MOST_WITH_FIRST_CARDS = 50, 100, 150
_LAST_RANK = 3


class Candidate(NamedTuple):
    seq: int
    rank: int
    agent: str


class Places(NamedTuple):
    seqs: list[int]
    surplus: set[int]  # a flood's cards that only fill places that nobody else wants


def share_places(queue: Sequence[Candidate], places: int, familiar: Collection[str] = ()) -> Places:
    """Which cards a digest gets. `queue` is in order of risk, and within a class agents take turns.

    An agent that could fill the digest alone keeps its risk order for a tenth of the places, and after
    that queues with the routine cards. Each class is also sure of a tenth, against a flood of many names.
    """
    tenth, waiting = max(places // 10, 1), Counter(each.agent for each in queue)
    overall: Counter[str] = Counter()
    in_class: Counter[tuple[str, int]] = Counter()
    lined_up, surplus, leading = [], set(), set()
    for position, (seq, rank, agent) in enumerate(queue):
        if (turn := overall[agent]) >= places:
            continue
        overall[agent] += 1
        if waiting[agent] <= places:
            turn = in_class[agent, rank]
            in_class[agent, rank] += 1
        elif turn < tenth:
            leading.add(seq)
        else:
            surplus.add(seq)
            rank = _LAST_RANK
        lined_up.append((rank, turn, agent not in familiar, position, seq))
    lined_up.sort()
    reserved, taken = set(), Counter[int]()
    for rank, *_, seq in lined_up:
        lane = -1 if seq in leading else rank
        if seq not in surplus and taken[lane] < tenth:
            taken[lane] += 1
            reserved.add(seq)
    chosen = sorted((seq for *_, seq in lined_up), key=lambda seq: seq not in reserved)[:places]
    return Places(chosen, surplus.intersection(chosen))


class Allowance:
    """What a route may still post before its next digest. Nothing that it refuses is lost: that waits."""

    def __init__(self, mentions: Sequence[str], cards: Counter[str]) -> None:
        """Start from the last window: the agent of each mention, and each agent's number of cards."""
        self._mentions, self.cards = list(mentions), cards

    def take_mention(self, agent: str) -> bool:
        """Spend a mention if one is left, and say so. The last is kept for an agent that has had none."""
        if has_room := len(self._mentions) < MOST_MENTIONS - (agent in self._mentions):
            self._mentions.append(agent)
        return has_room

    @property
    def has_mentions(self) -> bool:
        return len(self._mentions) < MOST_MENTIONS

    @property
    def without_mentions(self) -> list[str]:
        """The agents that may have no more mentions, though another agent may."""
        return self._mentions if len(self._mentions) >= MOST_MENTIONS - 1 else []

    @property
    def is_crowded(self) -> bool:
        return self.cards.total() >= MOST_CARDS

    def take_card(self, agent: str, is_familiar: bool) -> bool:
        """Spend a card if the agent may have one, and say so.

        Names can be made up, so on a crowded route an unfamiliar one gets only its first few, if any.
        """
        is_early = self.cards[agent] < MOST_MENTIONS and self.cards.total() < MOST_WITH_FIRST_CARDS
        if has_room := self.cards[agent] < MOST_CARDS_AN_AGENT and (
            is_familiar or is_early or not self.is_crowded
        ):
            self.cards[agent] += 1
        return has_room
