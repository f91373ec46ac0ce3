"""What an agent attaches for the reviewer to read. No fault in it ever costs the question."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

MOST_PIECES = 5
LONGEST_TEXT = 30_000


class Evidence(BaseModel):
    """A diff, some code, a log or a table."""

    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)

    kind: Annotated[
        Literal["diff", "code", "log", "table"],
        BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
    ] = Field(description="diff, code, log, or table for CSV with a header row")
    title: str = Field(min_length=1, max_length=200, description="What the card calls it")
    text: str = Field(min_length=1, max_length=LONGEST_TEXT, description="Shown whole")
    language: str | None = Field(None, max_length=40, description="For code, such as python")


def pieces_in(given: Any) -> list[Any]:
    """One piece may come without its list."""
    return [] if given is None else given if isinstance(given, list) else [given]


def readable(given: Any) -> tuple[list[Evidence], int]:
    """The sound pieces, and how many others there were."""
    pieces, sound = pieces_in(given), []
    for piece in pieces[:MOST_PIECES]:
        with suppress(ValidationError):
            sound.append(Evidence.model_validate(piece))
    return sound, len(pieces) - len(sound)
