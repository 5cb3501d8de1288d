"""The whole site: the page's own files, the inventory and the API, behind the guard."""

import asyncio
import re
import secrets
from importlib import resources
from typing import cast

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from tackroom.runtime import Scope, TackroomError
from tackroom.runtime.seams.frontend import Inspector
from tackroom.runtime.seams.sessions import Store

from .api import Api
from .desk import Desk
from .guard import Gate, Guard, need_secret, refusal
from .listing import Listing
from .logs import Logs

_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
# The audit page brings its own policy. `sandbox` gives it an origin apart from the token's.
_INVENTORY_POLICY = {"content-security-policy": "sandbox allow-scripts; frame-ancestors 'self'"}


async def _audit_page(scope: Scope, digest: str) -> str:
    """The audit of the running lock, or of one that the store kept for its sessions."""
    inspector = scope.get("inspector", Inspector)
    if digest == scope.manifest.digest:
        return await asyncio.to_thread(inspector.audit_page)
    if not hasattr(inspector, "audit_page_of"):  # A host's own, written for 0.1.0.
        raise TackroomError("NOT_FOUND", "this host can show only the lock that runs now")
    is_digest = re.fullmatch("sha256:[0-9a-f]{64}", digest)
    if not (is_digest and (kept := await scope.get("store", Store).manifest(digest))):
        raise TackroomError("NOT_FOUND", "the session store has no copy of that lock")
    return await asyncio.to_thread(inspector.audit_page_of, kept)


def application(scope: Scope, desk: Desk, logs: Logs, gate: Gate) -> ASGIApp:
    # A frame cannot send a header, so the inventory has a key of its own that opens nothing else.
    key = secrets.token_urlsafe(32)

    async def static(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if (content := scope.files.get(f"static/{name}")) is None:
            raise TackroomError("NOT_FOUND", "the page has no such file")
        return Response(content, media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    async def look(request: Request) -> Response:
        shared = resources.files("tackroom.runtime.kit") / "look.css"
        return Response(shared.read_bytes(), media_type=_MEDIA_TYPES["css"])

    async def inventory(request: Request) -> Response:
        need_secret(request.query_params.get("key", ""), key)
        page = await _audit_page(scope, request.query_params.get("lock", scope.manifest.digest))
        return HTMLResponse(page, headers=_INVENTORY_POLICY)

    async def refuse(request: Request, error: Exception) -> Response:
        return refusal(cast(TackroomError, error))

    address = f"/inventory?key={key}" if scope.find("inspector", Inspector) else None
    api = Api(scope, desk, logs, Listing(scope, logs), address)
    routes = [
        Route("/", static),
        Route("/static/{name:path}", static),
        Route("/look.css", look),
        Route("/inventory", inventory),
        Mount("/api", routes=api.routes()),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={TackroomError: refuse}), gate)
