"""What people decided before, as an agent asks for it and gets it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from asklater.domain.packet import Id, InboxMessage

USUAL_LIMIT, HIGHEST_LIMIT = 10, 50


class PrecedentQuery(InboxMessage):
    """Every filter that is given must match."""

    category: Id | None = Field(None, description="Only decisions of this category")
    tool: Id | None = Field(None, description="Only decisions on calls of this tool")
    task_id: Id | None = Field(None, description="Only decisions of this task")
    limit: Annotated[int, Field(ge=1, le=HIGHEST_LIMIT)] = Field(USUAL_LIMIT, description="How many at most")


class Precedent(BaseModel):
    """One decision by a person. Its texts are shortened, so it can inform a call but never supply one."""

    model_config = ConfigDict(extra="allow", frozen=True)

    id: str
    task_id: str
    category: str | None
    decided_at: datetime
    question: str
    recommended: str
    outcome: str
    chosen: str | None
    overridden: bool
    reason_class: str | None
    note: str | None
    tool: str | None
    params: str | None
    edits: dict[str, tuple[str, str]]


class Precedents(list[Precedent]):
    """A list of precedents, overrides first, then the newest. `text` and `str()` give it for a prompt."""

    def __init__(self, found: Iterable[Precedent], text: str) -> None:
        super().__init__(found)
        self.text = text

    def __str__(self) -> str:
        return self.text
