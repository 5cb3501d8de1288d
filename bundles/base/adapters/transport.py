"""One provider's HTTP endpoint: its credentials, its connections and its event streams."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from tackroom.runtime import finish
from tackroom.runtime.kit.proxies import proxy_for
from tackroom.runtime.kit.text import decode

from .compression import inflated
from .events import bounded_events
from .failures import CallFailed, refusal, retry_after_ms
from .read_ahead import read_ahead

if TYPE_CHECKING:
    import httpx
    from httpx_sse import ServerSentEvent

MAX_ERROR_BYTES = 65536
DRAIN_SECONDS = 0.25
KEEP_ALIVE_SECONDS = 60
_ID_HEADERS = (
    "x-request-id",
    "request-id",
    "x-deepseek-request-id",
    "x-ds-trace-id",
    "x-generation-id",
)


class Endpoint:
    """A URL to post to. It imports and opens nothing before the first request."""

    def __init__(self, row: str, base_url: str, path: str, idle_seconds: float) -> None:
        self._row, self._base_url, self._path, self._idle = row, base_url, path, idle_seconds
        self._http: httpx.AsyncClient | None = None
        self._calls, self._closing = 0, False
        self._quiet = asyncio.Event()

    def login(self) -> str | None:
        """The `user:password` in the base URL, as Basic authentication encodes it."""
        import base64

        url = self._url()
        if url.username is None:
            return None
        pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
        return base64.b64encode(pair.encode(errors="replace")).decode()

    def secrets(self) -> list[str]:
        """The parts of the base URL that may be credentials."""
        try:
            url = self._url()
        except CallFailed:
            return []
        written = [url.username or "", url.password or "", url.query]
        values = [value for _, value in parse_qsl(url.query)]
        return [*written, *map(unquote, written), *values, self.login() or ""]

    @contextlib.asynccontextmanager
    async def post(
        self, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[AsyncIterator["ServerSentEvent"]]:
        """Send a request, and give its events. Whatever goes wrong is raised as `CallFailed`."""
        url = self._url()
        url = url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
        url = url._replace(path=url.path.rstrip("/").removesuffix(self._path) + self._path)
        import httpx

        response = None
        try:
            async with (
                self._client(url) as http,
                http.stream("POST", url.geturl(), headers=headers, content=body) as response,
            ):
                kind = response.headers.get("content-type", "")
                if not response.is_success or "text/event-stream" not in kind.partition(";")[0]:
                    wait_ms = retry_after_ms(response.headers)
                    raise refusal(response.status_code, await _read_some(response), wait_ms)
                source = bounded_events(response, self._idle)
                # Drained past the terminal event, since only a whole response frees its connection.
                async with read_ahead(source, DRAIN_SECONDS) as events:
                    yield events
        # httpx lets through the error about a broken TLS record.
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, CallFailed) as error:
            failed = self._explain(error, f"{url.scheme}://{url.netloc}", response is not None)
            if response is not None:
                _annotate(failed, response.headers)
            raise failed from None

    async def close(self) -> None:
        """Wait for the calls in flight, and then close the connections."""
        self._closing = True
        while self._calls:
            self._quiet.clear()
            await self._quiet.wait()
        await self._disconnect()

    def _url(self) -> SplitResult:
        with contextlib.suppress(ValueError):
            url = urlsplit(self._base_url.strip())
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                return url
        message = f"base_url of row {self._row!r} is not an http:// or https:// URL"
        raise CallFailed("INVALID_CONFIG", message)

    def _explain(self, error: Exception, origin: str, answered: bool) -> CallFailed:
        import httpx

        match error:
            case CallFailed():
                return error
            case httpx.InvalidURL():
                return CallFailed("INVALID_CONFIG", f"base_url of row {self._row!r} is malformed")
            case httpx.TimeoutException():
                return CallFailed("TIMEOUT", f"{origin} was silent for {self._idle:g} s")
            case httpx.RemoteProtocolError() if answered:
                return CallFailed("STREAM_CLOSED", f"{origin} hung up before the reply's end")
        cause = str(error) or type(error).__name__
        return CallFailed("TRANSPORT", f"the connection to {origin} failed: {cause}")

    @contextlib.asynccontextmanager
    async def _client(self, url: SplitResult) -> AsyncIterator["httpx.AsyncClient"]:
        if self._http is None:
            self._http = _connect(url, self._idle)
        self._calls += 1
        try:
            yield self._http
        finally:
            try:
                if self._closing and self._calls == 1:  # It may have begun after `close` ended.
                    await self._disconnect()
            finally:
                self._calls -= 1
                self._quiet.set()

    async def _disconnect(self) -> None:
        http, self._http = self._http, None
        if http:
            await finish(http.aclose())


def _connect(url: SplitResult, idle_seconds: float) -> "httpx.AsyncClient":
    import httpx

    try:
        if url.scheme == "https":
            tls = httpx.create_ssl_context()
        else:  # Loading the certificates takes time, and this URL needs none.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.AsyncClient(
            verify=tls,
            proxy=proxy_for(url.geturl()),
            trust_env=False,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_SECONDS),
            timeout=idle_seconds,
        )
    except OSError as error:
        message = f"the certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be loaded: {error}"
    except ImportError:
        message = "a SOCKS proxy is set; run `pip install 'httpx[socks]'`"
    except (ValueError, httpx.InvalidURL):  # Its text would show the proxy's password.
        message = "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY holds an unusable URL"
    raise CallFailed("INVALID_CONFIG", message)


async def _read_some(response: "httpx.Response") -> str:
    """The start of a body. If it breaks off, the status still says what happened."""
    import httpx

    body = b""
    with contextlib.suppress(httpx.HTTPError, ssl.SSLError):
        async for data in inflated(response):
            body += data
            if len(body) >= MAX_ERROR_BYTES:
                break
    return decode(body[:MAX_ERROR_BYTES], "replace")


def _annotate(failed: CallFailed, headers: Mapping[str, str]) -> None:
    if wait := retry_after_ms(headers):
        failed.failure["providerRetryAfterMs"] = wait
    for name in _ID_HEADERS:
        if request_id := headers.get(name):
            failed.failure["requestId"] = request_id
            break
