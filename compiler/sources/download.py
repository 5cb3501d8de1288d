"""Downloads an archive, with progress and retries."""

import sys
import time

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.proxies import proxy_for

from ..reading.credentials import public_url
from .keeping import MAX_BYTES
from .options import Listener

ATTEMPTS = 4
TRANSIENT = (408, 425, 429, 500, 502, 503, 504)


class ByProxy(httpx.BaseTransport):
    """Chooses the proxy for each request, since a redirect may lead to another host."""

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(str(request.url))
        if proxy not in self._transports:
            self._transports[proxy] = httpx.HTTPTransport(proxy=proxy)
        return self._transports[proxy].handle_request(request)

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()


class AbsentError(TackroomError):
    """The server has no such file. Object stores say so with 403."""


def download(url: str, listener: Listener) -> bytes:
    """Messages name the URL without its credentials, and so never quote httpx's own."""
    label, attempt = public_url(url), 1
    while True:
        try:
            return _get(url, label)
        except httpx.HTTPStatusError as error:
            why = f"HTTP {error.response.status_code}"
            is_transient = error.response.status_code in TRANSIENT
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = type(error).__name__
            is_transient = isinstance(error, httpx.TransportError)
        if not is_transient or attempt == ATTEMPTS:
            hint = "check the URL and your connection, or use --offline if it is in the store"
            kind = AbsentError if why in ("HTTP 403", "HTTP 404") else TackroomError
            raise kind("FETCH_FAILED", f"cannot download {label}: {why}", hint)
        listener.progress("Retrying", f"{label} after {why} ({attempt} of {ATTEMPTS - 1})")
        time.sleep(0.25 * 2 ** (attempt - 1))
        attempt += 1


def _get(url: str, label: str) -> bytes:
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn()
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )
    headers, body = {"Accept-Encoding": "identity"}, bytearray()
    with (
        httpx.Client(transport=ByProxy(), follow_redirects=True, timeout=30) as client,
        client.stream("GET", url, headers=headers) as response,
        bar,
    ):
        response.raise_for_status()
        length = response.headers.get("Content-Length", "")
        task = bar.add_task("", total=int(length) if length.isdecimal() else None)
        for chunk in response.iter_raw():
            body += chunk
            bar.advance(task, len(chunk))
            if len(body) > MAX_BYTES:
                raise TackroomError(
                    "UNSAFE_ARCHIVE", f"{label} is larger than the limit of 256 MiB"
                )
    return bytes(body)
