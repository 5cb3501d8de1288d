"""A store that keeps every session in one SQLite file."""

import logging
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit import store_faults
from tackroom.runtime.seams.sessions import Stored, Writer
from tackroom.runtime.session import Event, Header

from . import rows
from .disk import Lock, escape, off_loop, reserve, unescape

if TYPE_CHECKING:
    from .database import Database

log = logging.getLogger("tackroom")


@attrs.frozen(kw_only=True)
class Config:
    path: Path | None = None


@plugin
async def apply(config: Config, scope: Scope) -> AsyncIterator[None]:
    from .database import Database

    path = scope.cwd / config.path if config.path else scope.home / "sessions" / "sessions.db"
    database = Database(path)
    try:
        with scope.provide("store", SqliteStore(path, database)):
            yield
    finally:
        await off_loop(path, database.close)


@attrs.define
class SqliteWriter:
    lock: Lock
    path: Path
    database: "Database"
    header: Header
    count: int | None  # Of the stored events. None until the session has appeared.

    async def write(self, events: Sequence[Event]) -> None:
        await off_loop(self.path, lambda: self._write(events))

    async def close(self) -> None:
        await off_loop(self.path, self.lock.release)

    def _write(self, events: Sequence[Event]) -> None:
        self.lock.check()
        key, first = escape(self.header["id"]), self.count or 0
        lines = [(key, seq, line.decode()) for seq, line in rows.event_lines(events, first)]
        count = first + len(events)
        with self.database.transaction(write=True) as sql:
            if self.count is None:
                row = key, rows.header_line(self.header).decode(), count
                confirmed = sql.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?)", row)
            else:
                advance = "UPDATE sessions SET next_seq = ? WHERE id = ? AND next_seq = ?"
                confirmed = sql.execute(advance, (count, key, first))
            if not confirmed.rowcount:
                raise store_faults.locked(
                    self.header["id"], "another process, which has moved it on"
                )
            sql.executemany("INSERT INTO events VALUES (?, ?, ?)", lines)
        self.count = count


class SqliteStore:
    def __init__(self, path: Path, database: "Database") -> None:
        self._path, self._database = path, database

    async def list(self) -> Sequence[Header]:
        return await off_loop(self._path, self._list)

    async def read(self, session_id: str) -> Stored:
        return await off_loop(self._path, lambda: self._load(session_id))

    async def salvage(self, session_id: str) -> Stored:
        return await off_loop(self._path, lambda: self._load(session_id, salvage=True))

    async def create(self, header: Header) -> Writer:
        session_id = header["id"]
        lock = self._lock(session_id)
        await reserve(self._path, lock, session_id, self._has)
        return SqliteWriter(lock, self._path, self._database, header, None)

    async def open(self, session_id: str) -> tuple[Stored, Writer]:
        lock = self._lock(session_id)

        def take() -> Stored:
            self._hold(session_id, lock)
            return self._load(session_id)

        header, events = stored = await off_loop(self._path, take, lock.release)
        return stored, SqliteWriter(lock, self._path, self._database, header, len(events))

    async def delete(self, session_id: str) -> None:
        lock = self._lock(session_id)

        def remove() -> None:
            self._hold(session_id, lock)
            with self._database.transaction(write=True) as sql:
                sql.execute("DELETE FROM events WHERE session_id = ?", [escape(session_id)])
                sql.execute("DELETE FROM sessions WHERE id = ?", [escape(session_id)])
            lock.release()

        await off_loop(self._path, remove, lock.release)

    async def keep_manifest(self, digest: str, text: str) -> None:
        def keep() -> None:
            with self._database.transaction(write=True) as sql:
                sql.execute("INSERT OR IGNORE INTO manifests VALUES (?, ?)", (digest, text))

        await off_loop(self._path, keep)

    async def manifest(self, digest: str) -> str | None:
        def find() -> str | None:
            with self._database.transaction(write=False) as sql:
                found = sql.execute("SELECT text FROM manifests WHERE digest = ?", [digest])
                return next((text.decode() for (text,) in found.fetchall()), None)

        return await off_loop(self._path, find)

    def _lock(self, session_id: str) -> Lock:
        return Lock(self._path.with_name(f".{self._path.name}.locks"), session_id)

    def _hold(self, session_id: str, lock: Lock) -> None:
        if not self._has(session_id):
            raise store_faults.not_found(session_id)
        lock.acquire()

    def _has(self, session_id: str) -> bool:
        with self._database.transaction(write=False) as sql:
            found = sql.execute("SELECT 1 FROM sessions WHERE id = ?", [escape(session_id)])
            return bool(found.fetchall())

    def _list(self) -> Sequence[Header]:
        with self._database.transaction(write=False) as sql:
            found = sql.execute("SELECT id, header FROM sessions").fetchall()
        headers = []
        for key, line in found:
            try:
                headers.append(rows.parse_header(line, unescape(key.decode())))
            except (ValueError, rows.Damage, TackroomError) as error:
                name = key.decode(errors="replace")
                log.warning("skipped the session %r in %s: %s", name, self._path, error)
        return headers

    def _load(self, session_id: str, *, salvage: bool = False) -> Stored:
        key = [escape(session_id)]
        with self._database.transaction(write=False) as sql:
            head = sql.execute("SELECT header, next_seq FROM sessions WHERE id = ?", key).fetchone()
            lines = sql.execute(
                "SELECT line FROM events WHERE session_id = ? ORDER BY seq", key
            ).fetchall()
        if not head:
            raise store_faults.not_found(session_id)
        try:
            header = rows.parse_header(head[0], session_id)
        except rows.Damage as error:
            raise store_faults.corrupt(session_id, str(error), place=self._path) from None
        events, damage = rows.parse_events(line for (line,) in lines)
        if not damage and len(events) != head[1]:
            damage = f"it has {len(events)} events, but {head[1]} were written"
        if damage and not salvage:
            raise store_faults.corrupt(session_id, damage, place=self._path)
        return Stored(header, events)
