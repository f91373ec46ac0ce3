"""Approving an action with changes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from asklater.domain.answers import Person, Ref, Result, Verdict, takes_edit
from asklater.domain.config import Config
from asklater.domain.editing import Field, fields_of, new_secrets, read_typed
from asklater.domain.limits import BrokenRule, Conflict, beyond_limits, in_plain_words
from asklater.domain.record import Edit
from asklater.domain.text import canonical
from asklater.domain.view import view_of
from asklater.service.context import Context
from asklater.service.review import decisions
from asklater.service.review.schema_checks import CHECKS

_SLOW = Conflict(None, "Checking this against the agent's schema took too long. Try again, or reject it.")
_BROKEN = Conflict(
    None, "The agent's schema is broken or refers to another document, so no edit can be checked."
)


def approve_edited(
    context: Context,
    ref: Ref,
    person: Person,
    typed: Mapping[int, str],
    steps: Sequence[int],
    via: str = decisions.SLACK,
    made_at: datetime | None = None,
) -> Result:
    """`typed` and `steps` go by position, among the parameters and the dependent steps."""
    result = decisions.look(context, ref, person)
    if result.verdict is Verdict.TOO_LATE:  # it may have been sent in time, and its default must know
        return decisions.decide(context, ref, person, Edit(), via, made_at)
    if result.verdict is not Verdict.ALLOWED or not (record := result.record):
        return result
    if not (takes_edit(record) and (action := record.packet.action)):
        return Result(Verdict.UNKNOWN)
    if ref != Ref.of(record):
        return Result(Verdict.EDITED_SINCE, record)
    fields = fields_of(view := view_of(record, context.config))
    by_name = {field.name: typed[n] for n, field in enumerate(fields) if n in typed}
    params, conflicts = read_typed(fields, by_name, record.params)
    conflicts += new_secrets(fields, params, view)
    # A cleared parameter takes the tool's default, which no limit could check.
    conflicts += beyond_limits(context.config, record.question.tool, dict.fromkeys(record.params) | params)
    if action.params_schema is not None and canonical(params) != canonical(record.params):
        conflicts += _against_schema(action.params_schema, fields, params, action.tool, context.config, via)
    if conflicts:
        return Result(Verdict.CONFLICT, record, tuple(conflicts))
    redo = tuple(name for n, name in enumerate(record.packet.dependent_steps or []) if n in steps)
    return decisions.decide(context, ref, person, Edit(params, redo), via, made_at)


def _against_schema(
    schema: dict[str, Any], fields: list[Field], params: dict[str, Any], tool: str, config: Config, via: str
) -> list[Conflict]:
    try:
        broken = CHECKS.broken_rules(schema, params, hurried=via == decisions.SLACK)
    except TimeoutError:
        return [_SLOW]
    if broken is None:
        return [_BROKEN]
    edited = {field.name: field for field in fields if field.value != params.get(field.name)}
    conflicts = []
    for each in map(BrokenRule._make, broken):
        field = edited.get(str(each.path[0])) if each.path else None
        if field and len(each.path) == 1:
            each = each._replace(description=field.description or each.description)
        # Few tools hold their own values to a format: pydantic writes times without an offset.
        if field or each.keyword != "format":
            conflicts.append(in_plain_words(each, "the agent's schema", params, tool, config))
    return conflicts
