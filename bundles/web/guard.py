"""Who may ask: the checks on every request, and the headers on every response.

The token travels in a header, never in a cookie, which a browser would also send to every other
port of this host.
"""

import re
import secrets

import attrs
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse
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
_OPEN_PRINTED = "open the address that tackroom printed when it started"
_OPEN_WITH_TOKEN = "add #token=TOKEN to the page's address, with the token that is configured"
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


def need_secret(given: str, secret: str, hint: str = _OPEN_PRINTED) -> None:
    if not secrets.compare_digest(given.encode(), secret.encode()):
        raise TackroomError("UNAUTHORIZED", "the launch token is missing or out of date", hint)


@attrs.frozen
class Gate:
    """`hosts` are what `Host` may say. One without a port stands for every port."""

    _hosts: tuple[str, ...]
    _token: str = attrs.field(repr=False)
    _is_configured: bool

    def check(self, path: str, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        name = re.sub(r":[0-9]+$", "", host)
        # A browser leaves out the port of its scheme.
        meant = {host, name} if host != name else {host, f"{host}:80", f"{host}:443"}
        if meant.isdisjoint(allowed.lower() for allowed in self._hosts):
            hint = "use the address that tackroom printed, or list this name in `allowed_hosts`"
            raise TackroomError("FORBIDDEN", "the Host header names another server", hint)
        # With https, a proxy in front has taken the TLS off.
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            raise TackroomError("FORBIDDEN", "the request comes from another origin")
        if path.startswith("/api/"):
            hint = _OPEN_WITH_TOKEN if self._is_configured else _OPEN_PRINTED
            need_secret(headers.get("authorization", ""), f"Bearer {self._token}", hint)


@attrs.frozen
class Guard:
    _app: ASGIApp
    _gate: Gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        try:
            if scope["path"] == "/healthz":  # A probe has no token, and names the pod's address.
                app = PlainTextResponse("ok\n")
            else:
                self._gate.check(scope["path"], Headers(scope=scope))
        except TackroomError as error:
            app = refusal(error)
        await app(scope, receive, send_with_headers)
