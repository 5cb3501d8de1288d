"""Queues records, and posts them in batches.

OpenTelemetry's own exporter reads `OTEL_*` variables that no lock shows, and posts from a thread
that cannot be stopped in the middle of a request. So only its message classes are used.
"""

import asyncio
import collections
import contextlib
import gzip
import logging
from collections.abc import AsyncIterator, Mapping

import httpx
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from tackroom.runtime import Scope, TackroomError, stop
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.kit.proxies import proxy_for

from .config import Config, Record
from .encode import log_record, request

log = logging.getLogger("tackroom")

BATCH_BYTES = 2**20
MAX_ANSWER_BYTES = 2**16
REQUEST_SECONDS = 10
RETRY_SECONDS = (0.25, 1, 4)
MAX_RETRY_AFTER = 30
RETRYABLE = (429, 502, 503, 504)
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}


class Exporter:
    def __init__(self, config: Config, resource: Mapping[str, str]) -> None:
        self._config, self._resource = config, resource
        try:
            url = httpx.URL(config.endpoint)
            self._headers = httpx.Headers({**config.headers, **HEADERS})
        except (httpx.InvalidURL, UnicodeError):
            message = "its endpoint or one of its headers is malformed"
            raise TackroomError("INVALID_CONFIG", message, "correct the value") from None
        self._url = url.copy_with(path="/v1/logs") if url.path == "/" else url
        self._queue = collections.deque[LogRecord]()
        self._queued_bytes = 0
        self._waiting, self._closing = asyncio.Event(), asyncio.Event()
        self._warned = False  # Of lost records.
        self._has_remarked = False  # On a warning of the receiver's own.

    def add(self, record: Record) -> None:
        encoded = log_record(record)
        if self._queued_bytes + encoded.ByteSize() > self._config.max_queue_bytes:
            self._warn("the queue is full")
            return
        self._queue.append(encoded)
        self._queued_bytes += encoded.ByteSize()
        self._waiting.set()

    @contextlib.asynccontextmanager
    async def running(self, scope: Scope) -> AsyncIterator[None]:
        """Post in the background. Leaving sends what is left, for as long as the config allows."""
        transport = httpx.AsyncHTTPTransport(proxy=proxy_for(str(self._url)))
        http = httpx.AsyncClient(headers=self._headers, timeout=None, transport=transport)
        async with http:
            task = scope.spawn(self._run(http))
            try:
                yield
                self._closing.set()
                self._waiting.set()
                _, late = await asyncio.wait([task], timeout=self._config.shutdown_seconds)
                if late:
                    self._warn(f"they were not taken in {self._config.shutdown_seconds:g} s")
            finally:
                await stop(task)

    async def _run(self, http: httpx.AsyncClient) -> None:
        while self._queue or not self._closing.is_set():
            await self._waiting.wait()
            await self._pause(self._config.batch_ms / 1000)
            while self._queue:
                body = gzip.compress(request(self._resource, self._take()), compresslevel=1)
                if fault := await self._post(http, body):
                    self._warn(fault)
            self._waiting.clear()

    def _take(self) -> list[LogRecord]:
        batch, size = [], 0
        while self._queue and size < BATCH_BYTES:
            batch.append(self._queue.popleft())
            size += batch[-1].ByteSize()
        self._queued_bytes -= size
        return batch

    async def _post(self, http: httpx.AsyncClient, body: bytes) -> str | None:
        """Send one batch, trying again where that may help. Gives the reason if it was lost."""
        for pause in (*RETRY_SECONDS, None):
            asked, answer = "", b""
            try:
                async with (
                    asyncio.timeout(REQUEST_SECONDS),
                    http.stream("POST", self._url, content=body) as response,
                ):
                    # Read to its end, which frees the connection.
                    async for piece in response.aiter_bytes():
                        answer = (answer + piece)[:MAX_ANSWER_BYTES]
            except (httpx.HTTPError, TimeoutError) as error:
                fault = f"posting failed ({type(error).__name__})"  # Its text may quote a header.
            else:
                if response.is_success:
                    return self._rejected(answer)
                fault = f"it answered {response.status_code}"
                if response.status_code not in RETRYABLE:
                    break
                asked = response.headers.get("retry-after", "")
            if pause is None or self._closing.is_set():
                break
            wait = min(float(asked), MAX_RETRY_AFTER) if asked.isdecimal() else pause
            await self._pause(wait)
        return fault

    def _rejected(self, answer: bytes) -> str | None:
        """Why a batch that was taken lost records. OTLP forbids sending those again."""
        try:
            partial = ExportLogsServiceResponse.FromString(answer).partial_success
        except DecodeError:  # Some receivers answer in JSON, or with a word.
            return None
        said = one_line(partial.error_message, 300)
        if partial.rejected_log_records:
            why = said or "no reason given"
            return f"it rejected {partial.rejected_log_records} of them: {why}"
        if said and not self._has_remarked:
            self._has_remarked = True
            log.warning("the receiver of telemetry at %s warns: %s", self._url.host, said)
        return None

    async def _pause(self, seconds: float) -> None:
        """Sleep, unless the row is unloading."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._closing.wait()

    def _warn(self, why: str) -> None:
        if not self._warned:
            log.warning("telemetry for %s is losing records: %s", self._url.host, why)
        self._warned = True
