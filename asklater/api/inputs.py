"""Checking a request's body, path and query, and refusing one with an RFC 9457 problem document."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from asklater.domain.status import ErrorCode, Problem
from asklater.domain.validation import MAX_READ_BYTES, explain, parse, problem_at

MEDIA_TYPE = "application/problem+json"

_BY_CODE: dict[str | None, int] = {
    ErrorCode.UNKNOWN_ID: 404,
    ErrorCode.ID_TAKEN: 409,
    ErrorCode.NOT_YOUR_NAME: 403,
    ErrorCode.TOO_LARGE: 413,
}


class Refused(Exception):
    """A refusal that ends a request from wherever the fault is found."""

    def __init__(
        self, status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
    ) -> None:
        self.status, self.detail, self.headers, self.more = status, detail, headers, more

    @classmethod
    def because_of(cls, errors: Sequence[Problem], **more: Any) -> "Refused":
        status = _BY_CODE.get(errors[0].code, 422)
        return cls(
            status, "; ".join(map(str, errors[:3])), errors=[each.model_dump() for each in errors], **more
        )

    def response(self) -> Response:
        head = {"type": "about:blank", "title": HTTPStatus(self.status).phrase, "status": self.status}
        return Response(
            json.dumps(head | {"detail": self.detail} | self.more), self.status, self.headers, MEDIA_TYPE
        )


def no_key() -> Refused:
    advice = "Send `Authorization: Bearer KEY`, with a key from `asklater keys add` that isn't revoked."
    return Refused(401, advice, {"WWW-Authenticate": "Bearer"})


def try_later(status: int, detail: str) -> Refused:
    return Refused(status, detail, {"Retry-After": "1"})


M = TypeVar("M", bound=BaseModel)


def announced_size(request: Request) -> int:
    """Return how long a request's body can be, or refuse it."""
    if "transfer-encoding" in request.headers:
        return MAX_READ_BYTES
    return _within_the_limit(int(request.headers.get("content-length", 0)))


async def body_of(request: Request) -> bytes:
    """Read a request's body, and refuse it as soon as it is too long."""
    size, chunks = 0, []
    async for chunk in request.stream():
        size = _within_the_limit(size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


def _within_the_limit(size: int) -> int:
    if size > MAX_READ_BYTES:
        message = f"is over {MAX_READ_BYTES:,} bytes; keep only what is needed to decide"
        raise Refused.because_of([Problem(field="body", message=message, code=ErrorCode.TOO_LARGE)])
    return size


def parameters_of(request: Request, model: type[M]) -> M:
    """Read the path and query parameters leniently, as they are all text, then check them like a body."""
    given: dict[str, Any] = {**request.query_params, **request.path_params}
    try:
        read = model.model_validate({n: given[n] for n in model.model_fields if n in given}, strict=False)
    except ValidationError as failure:
        raise Refused.because_of(
            [problem_at(e["loc"], explain(e), "query") for e in failure.errors()]
        ) from None
    return checked(model, json.dumps(read.model_dump(exclude_unset=True)).encode())


def checked(model: type[M], body: bytes) -> M:
    parsed = parse(model, body, "body")
    if parsed.message is None:
        raise Refused.because_of(parsed.errors)
    return parsed.message
