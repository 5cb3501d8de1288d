"""The SQLite file: its schema, and transactions on one connection that threads share."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime import TackroomError
from tackroom.runtime.kit import store_faults

from .disk import exists, make_folder, sync_folder

_IDENTITY = int.from_bytes(b"tack"), 1  # SQLite's application_id and user_version.
_BUSY_SECONDS = 5
_SCHEMA = (
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, header TEXT NOT NULL, next_seq INTEGER NOT NULL)",
    "CREATE TABLE events (session_id TEXT NOT NULL, seq INTEGER NOT NULL, line TEXT NOT NULL,"
    " PRIMARY KEY (session_id, seq))",
    "CREATE TABLE manifests (digest TEXT PRIMARY KEY, text TEXT NOT NULL)",
    f"PRAGMA application_id = {_IDENTITY[0]}",
    f"PRAGMA user_version = {_IDENTITY[1]}",
)


class Database:
    """Opens the file on first use, and creates it on the first write."""

    def __init__(self, path: Path) -> None:
        self._path, self._turn = path, threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextlib.contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """Commit on leaving, or roll back. Text is read as bytes."""
        try:
            with self._turn, contextlib.ExitStack() as stack:
                if self._connection or write or exists(self._path):
                    connection = self._connection = self._connection or self._connect()
                else:
                    connection = stack.enter_context(contextlib.closing(_open(":memory:")))
                    _create(connection)
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            if code == sqlite3.SQLITE_CORRUPT:
                hint = "restore it from a backup, or try `.recover` in the sqlite3 shell"
                raise TackroomError("SESSION_CORRUPT", f"{self._path} is corrupt", hint) from None
            raise store_faults.failed(self._path, str(error)) from None

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        make_folder(self._path.parent)
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            sync_folder(self._path.parent)
        connection = _open(self._path)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            if self._is_blank(connection):
                _use_wal(connection)
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    if self._is_blank(connection):
                        _create(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        """Say whether the schema is still to be made. Refuses any that is not ours."""
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version) == _IDENTITY:
            return False
        if application == _IDENTITY[0]:
            message = f"{self._path} has schema version {version}, not {_IDENTITY[1]}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        if application or version or tables:
            raise self._foreign()
        return True

    def _foreign(self) -> TackroomError:
        message = f"{self._path} is not a tackroom session store"
        return TackroomError("UNSUPPORTED_FORMAT", message, "give the store row another `path`")


def _open(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = bytes
    return connection


def _create(connection: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        connection.execute(statement)


def _use_wal(connection: sqlite3.Connection) -> None:
    # When two processes switch a new file at once, SQLite fails one without waiting.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
