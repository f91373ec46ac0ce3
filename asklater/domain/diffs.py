"""Comparing two texts in a bounded number of steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_MOST_STEPS = 200_000


class Differences(SequenceMatcher[str]):
    """difflib can take cubic time. Once this has spent its steps, it counts what is left as replaced."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self.steps, self._old, self._counts = 0, old, Counter(new)
        for each in self.bpopular:  # type: ignore[attr-defined]
            del self._counts[each]  # difflib passes over these

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self.steps > _MOST_STEPS:
            return Match(alo, blo, 0)
        self.steps += sum(1 + self._counts[each] for each in self._old[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Yield the lines of a unified diff, without the two that name the files."""
    for hunk in Differences(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@"
        for kind, start, end, new_start, new_end in hunk:
            yield from ((" " if kind == "equal" else "-") + line for line in old[start:end])
            yield from (f"+{line}" for line in new[new_start:new_end] if kind != "equal")


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
