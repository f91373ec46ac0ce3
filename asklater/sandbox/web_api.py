"""The Web API over HTTP: tokens, scopes, rate limits and injected faults, then the method."""

import asyncio
import json
import math
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from asklater.sandbox import chat, views
from asklater.sandbox.limits import view_problems
from asklater.sandbox.model import BOT_ID, BOT_NAME, BOT_USER_ID, TEAM_ID, ApiError, Call, Json, RateLimited
from asklater.sandbox.workspace import Workspace

PER_MINUTE = {
    "usergroups.users.list": 20,
    **dict.fromkeys(["chat.update", "conversations.history", "conversations.replies"], 50),
    **dict.fromkeys(["views.open", "views.push", "views.update", "views.publish"], 100),
    **dict.fromkeys(["chat.postEphemeral", "conversations.members", "users.info"], 100),
}
POST_BURST = 5


class Rates:
    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend_call(self, method: str, now: float) -> None:
        if size := PER_MINUTE.get(method):
            self._spend(method, size, size / 60, now)

    def spend_post(self, channel: str, now: float) -> None:
        self._spend(channel, POST_BURST, 1, now)

    def _spend(self, bucket: str, size: int, per_second: float, now: float) -> None:
        tokens, then = self._buckets.get(bucket, (size, now))
        tokens = min(size, tokens + max(0, now - then) * per_second)
        # The margin keeps rounding from refusing a caller who waited exactly Retry-After.
        if tokens < 1 - 1e-6:
            raise RateLimited(max(1, math.ceil((1 - tokens) / per_second - 1e-6)))
        self._buckets[bucket] = (tokens - 1, now)


def _auth_test(space: Workspace, params: Json) -> Json:
    team: Json = {
        "url": space.url,
        "team": "asklater sandbox",
        "team_id": TEAM_ID,
        "is_enterprise_install": False,
    }
    team |= {"enterprise_id": space.enterprise_id} if space.enterprise_id else {}
    return team | {"user": BOT_NAME, "user_id": BOT_USER_ID, "bot_id": BOT_ID}


def _open_connection(space: Workspace, params: Json) -> Json:
    space.tickets.add(ticket := space.new_id("ticket"))
    return {"url": f"ws{space.url.removeprefix('http')}link?ticket={ticket}"}


def _group_members(space: Workspace, params: Json) -> Json:
    if params.get("usergroup") not in space.groups:
        raise ApiError("no_such_subteam")
    return {"users": space.groups[params["usergroup"]]}


def _user_info(space: Workspace, params: Json) -> Json:
    if not (user := space.users.get(params.get("user", ""))):
        raise ApiError("user_not_found")
    profile = {"real_name": user.name, "display_name": user.name}
    grid = {"enterprise_user": {"id": user.id, "enterprise_id": user.enterprise_id}}
    return {
        "user": {
            "id": user.id,
            "name": user.name,
            "team_id": user.team_id,
            **(grid if user.enterprise_id else {}),
            "real_name": user.name,
            "profile": profile,
            "deleted": False,
            "is_bot": False,
        }
    }


def _validate(space: Workspace, params: Json) -> Json:
    if "view" not in params:
        message = params.get("message")
        chat.check_blocks(space, (message if isinstance(message, dict) else params).get("blocks", {}))
    elif found := view_problems(params["view"]):
        raise ApiError("invalid_view", errors=found)
    return {}


# Each method, with the scope it needs. Those of `conversations.*` depend on the channel.
METHODS: dict[str, tuple[Callable[[Workspace, Json], Json], str | None]] = {
    "apps.connections.open": (_open_connection, None),
    "auth.test": (_auth_test, None),
    "blocks.validate": (_validate, None),
    "chat.postEphemeral": (chat.post_ephemeral, "chat:write"),
    "chat.postMessage": (chat.post_message, "chat:write"),
    "chat.update": (chat.update, "chat:write"),
    "conversations.history": (chat.history, None),
    "conversations.members": (chat.members, None),
    "conversations.replies": (chat.replies, None),
    "usergroups.users.list": (_group_members, "usergroups:read"),
    "users.info": (_user_info, "users:read"),
    "views.open": (views.open_modal, None),
    "views.publish": (views.publish, None),
    "views.push": (views.push, None),
    "views.update": (views.update, None),
}


class WebApi:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._rates = Rates()
        self._healed = asyncio.Event()

    async def call(self, request: web.Request) -> web.Response:
        method, params = request.match_info["method"], await _params(request)
        token = params.pop("token", None) or request.headers.get("Authorization", "").removeprefix("Bearer ")
        return await self._serve(request, method, params, lambda: self._run(method, token, params), 200)

    async def respond(self, request: web.Request) -> web.Response:
        key, params = request.match_info["key"], await _params(request)

        def respond() -> Json:
            try:
                return chat.respond(self._space, key, params)
            except ApiError as error:
                # Unlike the Web API, a response URL doesn't say which block it refused.
                raise ApiError(error.code) from None

        return await self._serve(request, "response_url", params, respond, 404)

    async def release_stalled(self) -> None:
        self._healed.set()
        self._healed = asyncio.Event()

    def _run(self, method: str, token: str, params: Json) -> Json:
        space = self._space
        if method not in METHODS:
            raise ApiError("unknown_method")
        if method != "blocks.validate":
            if token not in (space.app_token, space.bot_token):
                raise ApiError("invalid_auth" if token else "not_authed")
            if token in space.revoked_tokens:
                raise ApiError("token_revoked")
            if (token == space.app_token) != (method == "apps.connections.open"):
                raise ApiError("not_allowed_token_type")
        handler, scope = METHODS[method]
        if scope:
            space.require(scope)
        if space.rate_limits and method == "chat.postMessage":
            self._rates.spend_post(chat.destination(space, params), space.now())
        elif space.rate_limits:
            self._rates.spend_call(method, space.now())
        return handler(space, params)

    async def _serve(
        self, request: web.Request, method: str, params: Json, act: Callable[[], Json], refusal_status: int
    ) -> web.Response:
        space = self._space
        fault = space.take_fault(method)
        if fault == "stall":
            await self._stall()
            fault = None if request.transport else "drop"  # a caller that gave up isn't served late
        status, headers = 200, {"x-oauth-scopes": ",".join(sorted(space.scopes))}
        with space.changing():
            try:
                if fault not in (None, "lose_reply"):
                    raise RateLimited(space.retry_after) if fault == "429" else ApiError(str(fault))
                body = {"ok": True, **act()}
            except ApiError as error:
                status, body = refusal_status, {"ok": False, "error": error.code, **error.details}
                if isinstance(error, RateLimited):
                    status, headers["Retry-After"] = 429, str(error.retry_after)
            space.calls.append(Call(method, params, body.get("error", fault)))
        if fault in ("drop", "lose_reply") and request.transport:
            request.transport.close()
        if fault == "500":
            return web.Response(status=500, text="Internal Server Error")
        return web.json_response(body, status=status, headers=headers)

    async def _stall(self) -> None:
        with self._space.changing():
            self._space.stalled += 1
        try:
            await self._healed.wait()
        finally:
            with self._space.changing():
                self._space.stalled -= 1


async def _params(request: web.Request) -> Json:
    params: Json = dict(request.query)
    if request.content_type != "application/json":
        params.update(await request.post())
    elif await request.read():
        try:
            params.update(await request.json())
        except (TypeError, ValueError):
            raise web.HTTPOk(
                text='{"ok": false, "error": "invalid_json"}', content_type="application/json"
            ) from None
    for key in ("blocks", "view", "metadata", "message"):
        if isinstance(params.get(key), str):
            with suppress(ValueError):  # what stays a string is refused by the method's own check
                params[key] = json.loads(params[key])
    return params
