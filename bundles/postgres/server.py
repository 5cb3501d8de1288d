"""One connection to the server: its schema, its advisory locks, and coming back after a break."""

import asyncio
import hashlib
import os
import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from tackroom.runtime import TackroomError, finish

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

_FORMAT = "tackroom sessions 1"
# Lines are text, not jsonb, which refuses \u0000 and reorders keys.
_TABLES = f"""
CREATE TABLE sessions (
    id text PRIMARY KEY, header text NOT NULL, next_seq bigint NOT NULL, writer text NOT NULL);
CREATE TABLE events (
    session_id text, seq bigint, line text NOT NULL, PRIMARY KEY (session_id, seq));
CREATE TABLE manifests (digest text PRIMARY KEY, text bytea NOT NULL);
COMMENT ON TABLE sessions IS '{_FORMAT}'
"""
# Either end gives up on a silent peer after about half a minute, which frees its locks.
_CLIENT = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SETTINGS = """
SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET tcp_user_timeout = 30000; SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_HOLDER = """
SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database()
    AND (classid::bigint << 32 | objid::bigint) = %s
"""
# The client's own messages quote the DSN, so only these words of them are passed on.
_REASONS = (
    "password authentication failed",
    "no password supplied",
    "no pg_hba.conf entry",
    "too many clients",
    "does not exist",
    "connection refused",
    "no such file or directory",
    "failed to resolve host",
    "timeout expired",
    "certificate",
)


class Server:
    def __init__(self, dsn: str, dsn_name: str, schema: str, patience: float) -> None:
        self._dsn, self._dsn_name, self._schema, self._patience = dsn, dsn_name, schema, patience
        self._turn = asyncio.Lock()
        self._connection: Connection | None = None
        self._locked: set[str] = set()
        self._give_up: float | None = None  # Set for the length of a break, which all calls share.

    async def run(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a thread, as one transaction.

        If the connection breaks it runs again, so it must allow for having been committed.
        A server that was never reached is not waited for.
        """
        pause = 0.05
        while True:
            async with self._turn:
                try:
                    return await finish(asyncio.to_thread(self._attempt, work))
                except psycopg.Error as error:
                    if not self._may_come_back():
                        raise self._failure(error) from None
            await asyncio.sleep(pause)
            pause = min(pause * 2, 1)

    async def aclose(self) -> None:
        async with self._turn:
            if self._connection:
                self._connection.close()

    def lock(self, sql: Connection, key: str) -> bool:
        """Try for a session's lock. It lasts until `unlock`, or until the connection ends."""
        if key not in self._locked:
            [(taken,)] = sql.execute("SELECT pg_try_advisory_lock(%s)", [self._number(key)])
            if taken:
                self._locked.add(key)
        return key in self._locked

    def holder(self, sql: Connection, key: str) -> str:
        found = sql.execute(_HOLDER, [self._number(key)]).fetchone()
        return found[0] if found and found[0] else "another process"

    async def unlock(self, key: str) -> None:
        def release() -> None:
            if key in self._locked and self._connection:
                self._locked.remove(key)
                try:
                    self._connection.execute("SELECT pg_advisory_unlock(%s)", [self._number(key)])
                except psycopg.Error:
                    self._connection.close()  # Which gives it up too.

        async with self._turn:
            await finish(asyncio.to_thread(release))

    def _number(self, key: str) -> int:
        return int.from_bytes(hashlib.sha256(f"{self._schema}/{key}".encode()).digest()[:8]) >> 1

    def _may_come_back(self) -> bool:
        if not (self._connection and self._connection.closed):
            return False
        self._give_up = self._give_up or time.monotonic() + self._patience
        return time.monotonic() < self._give_up

    def _attempt(self, work: Callable[[Connection], T]) -> T:
        if not self._connection or self._connection.closed:
            self._locked.clear()
            self._connection = self._connect()
        with self._connection.transaction():
            result = work(self._connection)
        self._give_up = None
        return result

    def _connect(self) -> Connection:
        try:
            options: dict[str, Any] = _CLIENT | conninfo_to_dict(self._dsn)
        except (psycopg.Error, UnicodeError):
            message = f"{self._dsn_name} is not a PostgreSQL connection string"
            hint = "write it as postgresql://USER:PASSWORD@HOST/DATABASE"
            raise TackroomError("STORE_FAILED", message, hint) from None
        options["application_name"] = f"tackroom process {os.getpid()} on {socket.gethostname()}"
        options["client_encoding"] = "UTF8"
        sql = psycopg.connect(**options, autocommit=True)
        try:
            sql.execute(_SETTINGS)
            sql.execute(SQL("SET search_path = {}").format(Identifier(self._schema)))
            with sql.transaction():
                self._prepare(sql)
        except BaseException:
            sql.close()
            raise
        return sql

    def _prepare(self, sql: Connection) -> None:
        """Make the tables unless they are there, and refuse any that are not ours."""
        sql.execute("SELECT pg_advisory_xact_lock(%s)", [self._number("/")])
        tables = "SELECT relname, obj_description(oid, 'pg_class') FROM pg_class"
        ours = "relname IN ('sessions', 'events', 'manifests')"
        within = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s)"
        rows = sql.execute(f"{tables} WHERE {ours} AND {within}", [self._schema])
        found = {row[0]: row[1] for row in rows}
        if not found:
            # Even IF NOT EXISTS needs the right to create schemas, which a worker may lack.
            schemas = sql.execute("SELECT FROM pg_namespace WHERE nspname = %s", [self._schema])
            if not schemas.rowcount:
                sql.execute(SQL("CREATE SCHEMA {}").format(Identifier(self._schema)))
            sql.execute(_TABLES)
        elif found.get("sessions") != _FORMAT:
            message = f"the tables in the schema {self._schema!r} are not {_FORMAT!r}"
            hint = "give the store row another `schema`, or upgrade tackroom"
            raise TackroomError("UNSUPPORTED_FORMAT", message, hint)

    def _failure(self, error: psycopg.Error) -> TackroomError:
        where = f"the PostgreSQL server of {self._dsn_name}"
        if error.sqlstate:
            message = f"{where} answered {error.sqlstate} ({type(error).__name__})"
            hint = f"check its log, its free space, and the rights on the schema {self._schema!r}"
            return TackroomError("STORE_FAILED", message, hint)
        reason = next((known for known in _REASONS if known in str(error).lower()), None)
        message = f"cannot connect to {where}" + (f" ({reason})" if reason else "")
        return TackroomError("STORE_FAILED", message, "check that `psql` connects with that DSN")
