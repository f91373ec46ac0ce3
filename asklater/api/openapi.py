"""The OpenAPI document, and a page on which to read it."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal, get_args

import jinja2
from fastapi import FastAPI, Path, Query, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from asklater.api.inputs import MEDIA_TYPE
from asklater.api.operations import OPERATIONS, Operation
from asklater.domain.status import Problem, Status

Json = dict[str, Any]

_REFUSALS = {
    401: "The key is missing, wrong or revoked",
    403: "`raised_by` isn't the key's name, or that name and `/`",
    404: "This key has no packet with that id",
    409: "The id is taken",
    413: "The body is too large",
    422: "A field is wrong, and `errors` names it",
    429: "Too many requests or open waits. Try again after `Retry-After` seconds.",
    503: "The database didn't answer. Making the same request again is safe.",
}
_ABOUT = (
    "Ask a person now, and get the answer later. A key sees only what it raised, and decides nothing. "
    "Every request is safe to repeat. Accept fields and values that you don't know, and let nothing but "
    "`approved: true` permit an action."
)


class ProblemDocument(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[Problem] = Field([], description="What is wrong with each field, and how to fix it")
    warnings: list[str] = []


class Resolved(BaseModel):
    """A webhook's body."""

    type: Literal["packet.resolved"]
    timestamp: str
    data: Status


@cache
def document() -> Json:
    """The OpenAPI document, as FastAPI makes it from the table of operations."""
    api = FastAPI(
        title="asklater", version=version("asklater"), description=_ABOUT, separate_input_output_schemas=False
    )
    for operation in OPERATIONS:
        api.add_api_route(
            operation.path,
            _with_inputs_of(operation),
            methods=[operation.method],
            operation_id=operation.name,
            summary=operation.summary,
            response_model=operation.reply,
            response_description="Done",
            responses=_other_replies(operation),
            dependencies=[Security(HTTPBearer(scheme_name="key"))],
        )

    @api.webhooks.post(
        "packet.resolved",
        summary="Sent at least once to the key's webhook, and signed as Standard Webhooks describes.",
        response_description="Any 2xx ends the retries, and 410 ends the webhook",
        responses={"4XX": {"model": ProblemDocument, "description": "Tried again, whatever the body"}},
    )
    def resolved(body: Resolved) -> None: ...

    made = api.openapi()
    _drop_defaults(made["components"]["schemas"])
    return made


@cache
def page() -> str:
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True).from_string(template).render(document())


def _with_inputs_of(operation: Operation) -> Callable[..., None]:
    """Return a function whose signature shows FastAPI the inputs. Requests go to intake's own parser."""
    inputs: dict[str, Any] = {"body": operation.given}
    if operation.method != "POST":
        inputs = {}
        for name, field in operation.given.model_fields.items():
            place = Path if f"{{{name}}}" in operation.path else Query
            kind = field.annotation if field.default is not None else get_args(field.annotation)[0]  # no null
            inputs[name] = Annotated[(kind, *field.metadata, place(description=field.description))]
    defaults = {
        name: each.default for name, each in operation.given.model_fields.items() if not each.is_required()
    }

    def endpoint() -> None: ...

    endpoint.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(
                name, Parameter.KEYWORD_ONLY, annotation=kind, default=defaults.get(name, Parameter.empty)
            )
            for name, kind in inputs.items()
        ]
    )
    return endpoint


def _other_replies(operation: Operation) -> dict[int | str, Json]:
    problem = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    replies: dict[int | str, Json] = (
        {201: {"description": "Stored", "model": Status}} if operation.kind == "packet" else {}
    )
    for code in sorted([401, 413, 422, 429, 503, *operation.refusals]):
        replies[code] = {"description": _REFUSALS[code], "content": problem}
    return replies


def _drop_defaults(schemas: Json) -> None:
    """Move defaults into descriptions. Type generators take a field with one to be always there."""
    for schema in schemas.values():
        for field in schema["properties"].values():
            if (default := field.pop("default", None)) not in (None, [], {}):
                field["description"] = f"{field.get('description', '')} (default: {default})".lstrip()
