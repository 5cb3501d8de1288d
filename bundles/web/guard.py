"""Who may ask: the checks on every request, and the headers on every response.

The token travels in a header, never in a cookie, which a browser would also send to every other
port of this host.
"""

import secrets

import attrs
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tackroom.runtime import TackroomError

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}
_STATUSES = {
    "BAD_REQUEST": 400,
    "UNAUTHORIZED": 401,
    "FORBIDDEN": 403,
    "NOT_FOUND": 404,
    "SESSION_NOT_FOUND": 404,
    "STORE_FAILED": 500,
}


def refusal(error: TackroomError) -> JSONResponse:
    """An error as a response. Most are about the state that a session is in, hence 409."""
    body = {"code": error.code, "message": error.message, "hint": error.hint}
    return JSONResponse(body, _STATUSES.get(error.code, 409))


def need_secret(given: str, secret: str) -> None:
    if not secrets.compare_digest(given.encode(), secret.encode()):
        hint = "open the address that tackroom printed when it started"
        raise TackroomError("UNAUTHORIZED", "the launch token is missing or out of date", hint)


@attrs.frozen
class Guard:
    _app: ASGIApp
    _port: int
    _token: str = attrs.field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        try:
            self._check(scope["path"], Headers(scope=scope))
        except TackroomError as error:
            app = refusal(error)
        await app(scope, receive, send_with_headers)

    def _check(self, path: str, headers: Headers) -> None:
        host, port = headers.get("host", ""), "" if self._port == 80 else f":{self._port}"
        if host not in (f"127.0.0.1{port}", f"localhost{port}"):
            hint = f"use http://127.0.0.1{port}/"
            raise TackroomError("FORBIDDEN", "the Host header names another server", hint)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            raise TackroomError("FORBIDDEN", "the request comes from another origin")
        if path.startswith("/api/"):
            need_secret(headers.get("authorization", ""), f"Bearer {self._token}")
