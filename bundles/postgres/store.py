"""A store that keeps sessions in PostgreSQL.

An advisory lock turns a second writer away. That lock ends with its connection, so each session
also names its writer by a token, and a batch from any other is refused.
"""

import asyncio
import contextlib
import json
import logging
import os
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

import attrs

from tackroom.runtime import Scope, TackroomError, finish, plugin
from tackroom.runtime.kit import store_faults
from tackroom.runtime.seams.sessions import Stored, Writer
from tackroom.runtime.session import Event, Header

if TYPE_CHECKING:
    from .server import Connection, Server

log = logging.getLogger("tackroom")
_VERSION = 1
# All ASCII, so NUL characters and the database's encoding cannot matter.
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


@attrs.frozen(kw_only=True)
class Config:
    dsn: str = attrs.field(repr=False)
    schema: str
    reconnect_seconds: float


@plugin
async def apply(config: Config, scope: Scope) -> AsyncIterator[None]:
    from .server import Server

    dsn_name = scope.variable("dsn") or f"{scope.row.id}.config.dsn"
    server = Server(config.dsn, dsn_name, config.schema, config.reconnect_seconds)
    async with contextlib.aclosing(server):
        with scope.provide("store", PostgresStore(server)):
            yield


class PostgresWriter:
    """Holds a session, within this process from when it is made and elsewhere from `lock`."""

    def __init__(self, server: "Server", held: set[str], session_id: str) -> None:
        self._server, self._held, self._id, self._key = server, held, session_id, _key(session_id)
        if self._key in held:
            raise store_faults.locked(session_id, f"this process ({os.getpid()})")
        held.add(self._key)
        self._token, self._count, self._closed = os.urandom(16).hex(), 0, False
        self._unstored: Header | None = None

    def lock(self, sql: "Connection") -> None:
        if not self._server.lock(sql, self._key):
            raise store_faults.locked(self._id, self._server.holder(sql, self._key))

    def reserve(self, sql: "Connection", header: Header) -> None:
        self.lock(sql)
        _refuse_existing(sql, self._id)
        self._unstored = header

    def take_over(self, sql: "Connection") -> Stored:
        self.lock(sql)
        sql.execute("UPDATE sessions SET writer = %s WHERE id = %s", (self._token, self._key))
        stored = _load(sql, self._id)
        self._count = len(stored.events)
        return stored

    async def write(self, events: Sequence[Event]) -> None:
        if self._closed:
            raise store_faults.writer_closed(self._id)
        await self._server.run(lambda sql: self._write(sql, events))
        self._count, self._unstored = self._count + len(events), None

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                await finish(self._server.unlock(self._key))
            finally:
                self._held.remove(self._key)

    def _write(self, sql: "Connection", events: Sequence[Event]) -> None:
        store_faults.check_batch(events, self._count)
        if self._unstored:
            row = self._key, _encode(self._unstored), self._token
            sql.execute("INSERT INTO sessions VALUES (%s, %s, 0, %s) ON CONFLICT DO NOTHING", row)
        mine = "SELECT next_seq FROM sessions WHERE id = %s AND writer = %s FOR UPDATE"
        if not (found := sql.execute(mine, (self._key, self._token)).fetchone()):
            message = f"session {self._id!r} was taken over or deleted by another process"
            raise TackroomError("SESSION_LOCKED", message, "resume it to go on from what is stored")
        if found[0] < self._count:
            message = f"the server has lost events of session {self._id!r} from {found[0]} on"
            raise TackroomError("STORE_FAILED", message, "resume it to go on from what is stored")
        # After a break, the lock is taken again if it can be. The token is what protects the log.
        self._server.lock(sql, self._key)
        # A commit whose answer never came may have stored the start of this batch.
        if fresh := events[found[0] - self._count :]:
            with sql.cursor().copy("COPY events FROM STDIN") as copy:
                for event in fresh:
                    copy.write_row((self._key, event.seq, _encode(event.to_json())))
            advance = "UPDATE sessions SET next_seq = %s WHERE id = %s"
            sql.execute(advance, (fresh[-1].seq + 1, self._key))


class PostgresStore:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._held: set[str] = set()

    async def list(self) -> Sequence[Header]:
        def headers(sql: "Connection") -> Sequence[Header]:
            found = []
            for key, line in sql.execute("SELECT id, header FROM sessions"):
                try:
                    found.append(_parse_header(line, key))
                except TackroomError as error:
                    log.warning("skipped a session: %s", error.message)
            return found

        return await self._server.run(headers)

    async def read(self, session_id: str) -> Stored:
        return await self._server.run(lambda sql: _load(sql, session_id))

    async def salvage(self, session_id: str) -> Stored:
        return await self._server.run(lambda sql: _load(sql, session_id, salvage=True))

    async def create(self, header: Header) -> Writer:
        await self._server.run(lambda sql: _refuse_existing(sql, header["id"]))
        async with self._writer(header["id"]) as writer:
            await self._server.run(lambda sql: writer.reserve(sql, header))
        return writer

    async def open(self, session_id: str) -> tuple[Stored, Writer]:
        async with self._writer(session_id) as writer:
            return await self._server.run(writer.take_over), writer

    async def delete(self, session_id: str) -> None:
        key, existed = [_key(session_id)], False

        def remove(sql: "Connection") -> None:
            nonlocal existed
            writer.lock(sql)
            existed |= bool(sql.execute("DELETE FROM sessions WHERE id = %s", key).rowcount)
            sql.execute("DELETE FROM events WHERE session_id = %s", key)

        async with self._writer(session_id) as writer:
            await self._server.run(remove)
        await writer.close()
        if not existed:
            raise store_faults.not_found(session_id)

    async def keep_manifest(self, digest: str, text: str) -> None:
        keep = "INSERT INTO manifests VALUES (%s, %s) ON CONFLICT DO NOTHING"
        await self._server.run(lambda sql: sql.execute(keep, (digest, text.encode())))

    async def manifest(self, digest: str) -> str | None:
        find = "SELECT text FROM manifests WHERE digest = %s"
        found = await self._server.run(lambda sql: sql.execute(find, [digest]).fetchone())
        return found[0].decode() if found else None

    @contextlib.asynccontextmanager
    async def _writer(self, session_id: str) -> AsyncIterator[PostgresWriter]:
        """A writer that is closed again if the block fails."""
        writer = PostgresWriter(self._server, self._held, session_id)
        try:
            yield writer
        except (Exception, asyncio.CancelledError):
            await writer.close()
            raise


def _key(session_id: str) -> str:
    return quote(session_id, safe="", errors="surrogatepass")


def _refuse_existing(sql: "Connection", session_id: str) -> None:
    if sql.execute("SELECT FROM sessions WHERE id = %s", [_key(session_id)]).rowcount:
        raise store_faults.already_exists(session_id)


def _load(sql: "Connection", session_id: str, *, salvage: bool = False) -> Stored:
    key = _key(session_id)
    head = sql.execute("SELECT header, next_seq FROM sessions WHERE id = %s", [key]).fetchone()
    if not head:
        raise store_faults.not_found(session_id)
    header, count = _parse_header(head[0], key), head[1]
    events: list[Event] = []
    # The bound leaves out what a live writer has added since the first query.
    lines = "SELECT line FROM events WHERE session_id = %s AND seq < %s ORDER BY seq"
    with contextlib.suppress(TackroomError):
        for (line,) in sql.execute(lines, (key, count)).fetchall():
            if (event := Event.from_json(_parse(line))).seq != len(events):
                break
            events.append(event)
    if len(events) != count and not salvage:
        raise store_faults.corrupt(session_id, f"event {len(events)} is missing or unreadable")
    return Stored(header, events)


def _parse(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _parse_header(line: str, key: str) -> Header:
    if not isinstance(header := _parse(line), dict):
        raise store_faults.corrupt(key, "it has no whole header")
    if (version := header.get("version")) != _VERSION:
        raise store_faults.unsupported_version(key, version)
    if _key(str(header.get("id"))) != key:
        raise store_faults.corrupt(key, "its header has another id")
    if damage := store_faults.header_damage(header):
        raise store_faults.corrupt(key, damage)
    return cast(Header, header)
