"""A store that keeps each session as one file of JSON lines, in a folder of its own."""

import contextlib
import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit import store_faults
from tackroom.runtime.seams.sessions import Stored, Writer
from tackroom.runtime.session import Event, Header

from . import rows
from .disk import Lock, escape, exists, off_loop, publish, reserve, sync_folder, unescape, write_at
from .frames import Framing, Plain, Scan, Zstd

log = logging.getLogger("tackroom")
_FRAMINGS: tuple[Framing, ...] = (Zstd(), Plain())


@attrs.frozen(kw_only=True)
class Config:
    root: Path | None = None
    compress: bool


@plugin
async def apply(config: Config, scope: Scope) -> None:
    root = scope.cwd / config.root if config.root else scope.home / "sessions"
    scope.provide("store", JsonlStore(root, Zstd() if config.compress else Plain()))


@attrs.define
class JsonlWriter:
    lock: Lock
    path: Path
    framing: Framing
    header: Header
    size: int = 0  # Of the durable part of the file, which does not exist while this is 0.
    count: int = 0

    async def write(self, events: Sequence[Event]) -> None:
        await off_loop(self.path, lambda: self._write(events))

    async def close(self) -> None:
        await off_loop(self.path, self.lock.release)

    def _write(self, events: Sequence[Event]) -> None:
        self.lock.check()
        text = b"".join(line + b"\n" for _, line in rows.event_lines(events, self.count))
        batch = self.framing.encode(text) if text else b""
        if not self.size:
            batch = self.framing.encode(rows.header_line(self.header) + b"\n") + batch
            publish(self.path, batch)
            self.size = len(batch)
        elif batch:
            self.append(batch)
        self.count += len(events)

    def append(self, batch: bytes) -> None:
        """Put `batch` in the place of whatever follows the durable part."""
        with self.path.open("r+b", buffering=0) as file:
            try:
                if os.fstat(file.fileno()).st_size > self.size:
                    file.truncate(self.size)
                write_at(file, batch, self.size)
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(self.size)
                raise
        self.size += len(batch)


class JsonlStore:
    """Reads both kinds of file. `framing` is for new sessions only."""

    def __init__(self, root: Path, framing: Framing) -> None:
        self._root, self._framing = root, framing

    async def list(self) -> Sequence[Header]:
        return await off_loop(self._root, self._list)

    async def read(self, session_id: str) -> Stored:
        return await off_loop(self._root, lambda: self._load(session_id)[0])

    async def salvage(self, session_id: str) -> Stored:
        return await off_loop(self._root, lambda: self._load(session_id, salvage=True)[0])

    async def create(self, header: Header) -> Writer:
        session_id = header["id"]
        lock = self._lock(session_id)
        await reserve(self._root, lock, session_id, self._find)
        path = self._root / escape(session_id) / self._framing.name
        return JsonlWriter(lock, path, self._framing, header)

    async def open(self, session_id: str) -> tuple[Stored, Writer]:
        lock = self._lock(session_id)

        def take() -> tuple[Stored, Writer]:
            path, framing = self._locate(session_id)
            lock.acquire()
            stored, scan, tail = self._load(session_id)
            writer = JsonlWriter(lock, path, framing, stored.header, scan.sound, len(stored.events))
            if tail:
                copy = path.with_name(f"torn-{time.time_ns()}-at-{scan.sound}")
                publish(copy, tail)
                writer.append(framing.encode(scan.torn) if scan.torn else b"")
                log.warning("session %r ended in a torn write, now kept in %s", session_id, copy)
            return stored, writer

        return await off_loop(self._root, take, lock.release)

    async def delete(self, session_id: str) -> None:
        lock = self._lock(session_id)

        def remove() -> None:
            import shutil

            path, _ = self._locate(session_id)
            lock.acquire()
            shutil.rmtree(path.parent)
            sync_folder(self._root)
            lock.release()

        await off_loop(self._root, remove, lock.release)

    async def keep_manifest(self, digest: str, text: str) -> None:
        path = self._manifest_path(digest)

        def keep() -> None:
            if not exists(path):
                with contextlib.suppress(FileExistsError):
                    publish(path, text.encode())

        await off_loop(self._root, keep)

    async def manifest(self, digest: str) -> str | None:
        path = self._manifest_path(digest)
        return await off_loop(
            self._root, lambda: path.read_bytes().decode() if exists(path) else None
        )

    def _manifest_path(self, digest: str) -> Path:
        return self._root / ".manifests" / f"{escape(digest)}.json"

    def _lock(self, session_id: str) -> Lock:
        return Lock(self._root / ".locks", session_id)

    def _find(self, session_id: str) -> tuple[Path, Framing] | None:
        for framing in _FRAMINGS:
            if exists(path := self._root.joinpath(escape(session_id), framing.name)):
                return path, framing
        return None

    def _locate(self, session_id: str) -> tuple[Path, Framing]:
        if not (found := self._find(session_id)):
            raise store_faults.not_found(session_id)
        return found

    def _list(self) -> Sequence[Header]:
        headers = []
        for name in os.listdir(self._root) if exists(self._root) else ():
            try:
                session_id = unescape(name)
                if escape(session_id) == name and (found := self._find(session_id)):
                    with found[0].open("rb") as file:
                        headers.append(rows.parse_header(found[1].first_line(file), session_id))
            except (OSError, ValueError, rows.Damage, TackroomError) as error:
                log.warning("skipped the session in %s: %s", self._root / name, error)
        return headers

    def _load(self, session_id: str, *, salvage: bool = False) -> tuple[Stored, Scan, bytes]:
        """A session, how it lies in its file, and the bytes that follow its whole batches."""
        path, framing = self._locate(session_id)
        data = path.read_bytes()
        scan = framing.scan(data)
        first, *lines = scan.text.split(b"\n")
        try:
            header = rows.parse_header(first, session_id)
        except rows.Damage as error:
            raise store_faults.corrupt(session_id, str(error), place=path) from None
        events, damage = rows.parse_events(lines[:-1])
        if (damage := damage or scan.damage) and not salvage:
            raise store_faults.corrupt(session_id, damage, place=path)
        return Stored(header, events), scan, data[scan.sound :]
