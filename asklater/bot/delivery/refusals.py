"""Sending blocks so that one which Slack refuses harms only its own card."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from slack_sdk.errors import SlackApiError

from asklater.blocks.bulk import is_bulk_button
from asklater.blocks.fallback import WITHHELD, card_around, flattened
from asklater.blocks.kit import Json
from asklater.bot.slack import Failure
from asklater.domain.view import View

log = logging.getLogger(__name__)

T = TypeVar("T")


class Draft:
    """A refused card loses its formatting. Refused again, it is withheld, buttons and all."""

    def __init__(self, blocks: Sequence[Json]) -> None:
        self._blocks = list(blocks)
        self._withheld: set[int] = set()
        self.plain: set[int] = set()  # the numbers of the packets whose cards were refused

    def send(self, call: Callable[[list[Json]], T]) -> T:
        while True:
            try:
                return call(self._blocks)
            except SlackApiError as error:
                failure, before = Failure.of(error), self._blocks
                if failure.refused_blocks:
                    self._simplify(failure.refused_blocks, may_withhold=True)
                elif failure.code == "invalid_blocks":
                    self._simplify(range(len(before)), may_withhold=False)
                if self._blocks == before:
                    raise
                log.warning("Slack refused a block, so its card goes in plainer form: %s", failure)

    def shown(self, drawn: Sequence[View]) -> list[View]:
        return [record for record in drawn if record.seq not in self._withheld]

    def _simplify(self, refused: Sequence[int], may_withhold: bool) -> None:
        blocks, done_from = list(self._blocks), len(self._blocks)
        # From the end, so that a card whose length changes moves none that is still to come.
        for index in sorted(refused, reverse=True):
            if index >= done_from or blocks[index]["type"] == "input":
                continue
            place, seqs = card_around(blocks, index)
            done_from, old = place.start, blocks[place]
            if (plainer := flattened(old)) != old:
                blocks[place] = plainer
            elif may_withhold:
                blocks[place] = [WITHHELD]
                self._withheld.update(seqs)
            if plainer != old or may_withhold:
                self.plain.update(seqs)
        # It could accept a card that nobody can read.
        self._blocks = [block for block in blocks if not (self._withheld and is_bulk_button(block))]
