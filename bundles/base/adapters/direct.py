"""An httpx transport for one origin without a proxy, on asyncio and llhttp.

httpx's own transport parses each HTTP chunk in Python and hands it up alone, which for a streamed
reply costs more than all the rest of the agent. This one hands up whatever has arrived.
"""

import asyncio
import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterator

import httptools
import httpx

_READ_BYTES = 2**18
_MAX_HEAD_BYTES = 2**20


class DirectTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext | None, keep_alive: float) -> None:
        self._tls, self._keep_alive = tls, keep_alive
        self._idle: list[tuple[float, _Connection]] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        patience = request.extensions["timeout"]["read"]
        connection = self._reuse() or await self._connect(request.url, patience)
        exchange = _Exchange(connection, patience, self._keep)
        try:
            return await exchange.start(request)
        except BaseException:
            await exchange.aclose()
            raise

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop()[1][1].transport.abort()

    def _keep(self, connection: "_Connection") -> None:
        self._idle.append((time.monotonic() + self._keep_alive, connection))

    def _reuse(self) -> "_Connection | None":
        while self._idle:
            expiry, (reader, writer) = self._idle.pop()
            if time.monotonic() < expiry and not (reader.at_eof() or writer.is_closing()):
                return reader, writer
            writer.transport.abort()
        return None

    async def _connect(self, url: httpx.URL, patience: float) -> "_Connection":
        host, port = url.raw_host.decode(), url.port or (443 if self._tls else 80)
        with _as_httpx_errors():
            async with asyncio.timeout(patience):
                return await asyncio.open_connection(
                    host, port, ssl=self._tls, limit=_READ_BYTES, happy_eyeballs_delay=0.25
                )


_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Exchange(httpx.AsyncByteStream):
    """One request, and the body of its response. The parser calls the `on_` methods."""

    def __init__(
        self, connection: _Connection, patience: float, keep: Callable[[_Connection], None]
    ) -> None:
        self._reader, self._writer = connection
        self._patience, self._keep = patience, keep
        self._parser = httptools.HttpResponseParser(self)
        self._headers: list[tuple[bytes, bytes]] = []
        self._arrived: list[bytes] = []
        self._status, self._complete, self._reusable = 0, False, False

    async def start(self, request: httpx.Request) -> httpx.Response:
        lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        lines += [b"%b: %b" % header for header in request.headers.raw]
        self._writer.write(b"\r\n".join([*lines, b"", b""]))
        self._writer.write(memoryview(request.content))
        received = 0
        while not self._status:
            if (
                not (count := await self._receive())
                or (received := received + count) > _MAX_HEAD_BYTES
            ):
                raise httpx.RemoteProtocolError("the server sent no response")
        return httpx.Response(self._status, headers=self._headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        names = {name.lower() for name, _ in self._headers}
        ends_by_closing = names.isdisjoint((b"content-length", b"transfer-encoding"))
        while self._arrived or not self._complete:
            if self._arrived:
                data = b"".join(self._arrived)
                self._arrived.clear()
                yield data
                await asyncio.sleep(0)  # A fast server must not keep a cancel waiting.
            elif not await self._receive():
                if not ends_by_closing:
                    raise httpx.RemoteProtocolError("the server hung up in mid-response")
                return

    async def aclose(self) -> None:
        if self._reusable and not self._writer.transport.get_write_buffer_size():
            self._keep((self._reader, self._writer))
        else:
            self._writer.transport.abort()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        if self._parser.get_status_code() < 200:  # An interim response, before the real one.
            self._headers.clear()
        else:
            self._status = self._parser.get_status_code()

    def on_body(self, data: bytes) -> None:
        self._arrived.append(data)

    def on_message_complete(self) -> None:
        if self._status:
            self._complete, self._reusable = True, self._parser.should_keep_alive()

    async def _receive(self) -> int:
        with _as_httpx_errors():
            async with asyncio.timeout(self._patience):
                data = await self._reader.read(_READ_BYTES)
            self._parser.feed_data(data)
        return len(data)


@contextlib.contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise httpx.ReadTimeout("timed out") from None
    except (OSError, UnicodeError) as error:
        raise httpx.NetworkError(str(error)) from None
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        raise httpx.RemoteProtocolError("the response is not HTTP/1.1") from None
