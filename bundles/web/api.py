"""The routes under /api. Each checks its input, and hands it to a seam or reads a log."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any, get_args

import attrs
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tackroom.runtime import Scope, TackroomError
from tackroom.runtime.seams.approval import Mode, Permissions
from tackroom.runtime.seams.commands import list_commands
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import user_message

from . import lines, markdown
from .desk import Desk
from .listing import Listing
from .logs import Logs
from .steps import explain_request

_KINDS = {str: "a string", int: "an integer", bool: "true or false", list: "a list"}


@attrs.frozen
class Api:
    _scope: Scope
    _desk: Desk
    _logs: Logs
    _listing: Listing
    _inventory: str | None

    def routes(self) -> list[Route]:
        # The id is a `path`, because a store takes any id, even one with a slash.
        one = "/sessions/{id:path}"
        actions = (
            self.send,
            self.cancel,
            self.resume,
            self.release,
            self.fork,
            self.permit,
            self.withdraw,
            self.rename,
            self.delete,
        )
        return [
            Route("/about", self.about),
            Route("/commands", self.commands),
            Route("/markdown", self.markdown, methods=["POST"]),
            Route("/recent", self.recent),
            Route("/sessions", self.sessions),
            Route("/sessions", self.create, methods=["POST"]),
            Route(f"{one}/events", self.events),
            Route(f"{one}/requests/{{seq:int}}", self.request),
            Route(f"{one}/subagents", self.subagents),
            Route(f"{one}/jobs/{{job}}/stop", self.stop_job, methods=["POST"]),
            Route(f"{one}/approvals/{{question}}", self.answer, methods=["POST"]),
            *(Route(f"{one}/{action.__name__}", action, methods=["POST"]) for action in actions),
        ]

    async def about(self, request: Request) -> Response:
        manifest, permissions = self._scope.manifest, self._scope.find("permissions", Permissions)
        about = {
            "name": manifest.name,
            "manifestDigest": manifest.digest,
            "cwd": str(self._scope.cwd),
            "presets": [row.id for row in manifest.rows.values() if row.plugin is None],
            "permissions": get_args(Mode) if permissions else (),
            "inventory": self._inventory,
        }
        return Response(json.dumps(about), media_type="application/json")  # `cwd` may not be UTF-8.

    async def commands(self, request: Request) -> Response:
        agent = self._desk.agent_of(request.query_params.get("session", ""))
        listed = [
            {"name": command.name, "description": command.description, "hint": command.hint}
            for command in await list_commands(self._scope, agent)
        ]
        return Response(json.dumps({"commands": listed}), media_type="application/json")

    async def recent(self, request: Request) -> Response:
        digest = self._scope.manifest.digest  # A reload may change it.
        return JSONResponse({"sessions": await self._listing.recent(), "manifestDigest": digest})

    async def subagents(self, request: Request) -> Response:
        return JSONResponse(
            {"sessions": await self._listing.subagents_of(request.path_params["id"])}
        )

    async def markdown(self, request: Request) -> Response:
        texts = (await _body(request, texts=list)).get("texts", [])
        if not all(isinstance(text, str) for text in texts):
            raise TackroomError("BAD_REQUEST", "`texts` must hold only strings")
        parsed = await asyncio.to_thread(lambda: json.dumps([*map(markdown.parse, texts)]))
        return Response(parsed, media_type="application/json")

    async def sessions(self, request: Request) -> Response:
        query = request.query_params
        search, after = query.get("search", ""), query.get("after")
        return JSONResponse(await self._listing.page(search, after, hurry="hurry" in query))

    async def events(self, request: Request) -> Response:
        start = request.query_params.get("from", "0")
        if not (start.isdecimal() and len(start) < 16):
            raise TackroomError("BAD_REQUEST", "`from` must be the seq of an event")
        session = await self._logs.read(request.path_params["id"])

        async def stream() -> AsyncIterator[str]:
            following = self._logs.follow(session, int(start), self._desk.describe)
            async with contextlib.aclosing(following) as frames:
                async for frame in frames:
                    yield json.dumps(frame, separators=(",", ":")) + "\n"

        return StreamingResponse(stream(), media_type="application/x-ndjson")

    async def request(self, request: Request) -> Response:
        session = await self._logs.read(request.path_params["id"])
        store = self._scope.get("store", Store)
        return JSONResponse(await explain_request(session, request.path_params["seq"], store))

    async def create(self, request: Request) -> Response:
        body = await _body(request, preset=str, permissions=str)
        agent = await self._desk.create(body.get("preset"), body.get("permissions"))
        return JSONResponse({"id": agent.session.id}, 201)

    async def fork(self, request: Request) -> Response:
        body = await _body(request, boundary=int)
        agent = await self._desk.fork(request.path_params["id"], body.get("boundary"))
        return JSONResponse({"id": agent.session.id}, 201)

    async def send(self, request: Request) -> Response:
        body = await _body(request, text=str, steer=bool)
        if not body.get("text", "").strip():
            raise TackroomError("BAD_REQUEST", "the message has no `text`")
        agent = await self._desk.resume(request.path_params["id"])
        (agent.steer if body.get("steer") else agent.follow_up)(user_message(body["text"]))
        return Response(status_code=204)

    async def withdraw(self, request: Request) -> Response:
        line_id = (await _body(request, line=str)).get("line")
        texts = lines.withdraw(await self._desk.resume(request.path_params["id"]), line_id)
        if line_id and not texts:
            raise TackroomError("NOT_WAITING", "that line can no longer be taken back")
        return JSONResponse({"texts": texts})

    async def stop_job(self, request: Request) -> Response:
        await self._desk.stop_job(request.path_params["id"], request.path_params["job"])
        return Response(status_code=204)

    async def rename(self, request: Request) -> Response:
        title = (await _body(request, title=str)).get("title", "")
        await self._desk.rename(request.path_params["id"], title)
        return Response(status_code=204)

    async def delete(self, request: Request) -> Response:
        await self._desk.delete(request.path_params["id"])
        return Response(status_code=204)

    async def answer(self, request: Request) -> Response:
        if (allow := (await _body(request, allow=bool)).get("allow")) is None:
            raise TackroomError("BAD_REQUEST", "the answer has no `allow`")
        place = request.path_params
        self._desk.answer(place["id"], place["question"], "allowed-once" if allow else "rejected")
        return Response(status_code=204)

    async def permit(self, request: Request) -> Response:
        permission_preset = (await _body(request, preset=str)).get("preset", "")
        agent = await self._desk.resume(request.path_params["id"])
        self._desk.permit(agent, permission_preset)
        return Response(status_code=204)

    async def cancel(self, request: Request) -> Response:
        self._desk.cancel(request.path_params["id"])
        return Response(status_code=204)

    async def resume(self, request: Request) -> Response:
        await self._desk.resume(request.path_params["id"])
        return Response(status_code=204)

    async def release(self, request: Request) -> Response:
        await self._desk.release(request.path_params["id"])
        return Response(status_code=204)


async def _body(request: Request, **kinds: type) -> dict[str, Any]:
    """A JSON object that holds only these keys, each of its kind. Any of them may be absent."""
    try:
        body = json.loads(await request.body() or "{}")
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise TackroomError("BAD_REQUEST", "the body is not a JSON object")
    for key, value in body.items():
        if key not in kinds:
            raise TackroomError("BAD_REQUEST", f"unknown key {key!r}", f"use {', '.join(kinds)}")
        if type(value) is not kinds[key]:
            raise TackroomError("BAD_REQUEST", f"`{key}` must be {_KINDS[kinds[key]]}")
    return body
