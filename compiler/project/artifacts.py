"""Writes a snapshot as a pin, an archive or a wheel."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import normalise
from tackroom.runtime.values import sha256

from ..dialects.choice import dialect_of_lock
from ..model.lock import Lock, Snapshot
from ..model.stages import Stage
from ..reading.text import nearby
from ..shipping.archive import pack
from ..shipping.scrub import check_fetched, check_unused_text, without_credentials
from ..sources.files import write_atomically
from ..sources.places import ARCHIVE_SUFFIX, is_archive

Kind = Literal["archive", "wheel"]


class Written(NamedTuple):
    """`sha256` is that of the file, in hex."""

    path: Path
    size: int
    sha256: str
    lock: Lock


def check_pin_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII) or name.isdecimal() or name == "lock":
        hint = "use letters, digits, `.`, `-` and `_`, such as v1; numbers and `lock` are taken"
        raise TackroomError("INVALID_VALUE", f"{name!r} cannot name a pin", hint)


def write_pin(snapshot: Snapshot, path: Path, *, force: bool) -> Written:
    data = _packed(snapshot)
    if path.exists() and path.read_bytes() != data and not force:
        hint = "choose another name, or move it with --force"
        message = f"{nearby(path)} holds another state, or is damaged"
        raise TackroomError("ALREADY_EXISTS", message, hint)
    return _write(path, data, snapshot.lock)


def write_build(snapshot: Snapshot, kind: Kind, output: str, *, with_home: bool) -> Written:
    """`output` is a file or, if it is one already or ends with a slash, a folder."""
    lock = snapshot.lock
    if lock.layers_at(Stage.HOME) and not with_home:
        hint = "run `tackroom lock --no-home` first, or ship it on purpose with --with-home"
        raise TackroomError("HOME_IN_LOCK", "the lock holds a home patch, which is personal", hint)
    sources = {name: normalise(data) for name, data in snapshot.sources.items()}
    name = file_name(lock, kind)
    data = _packed(snapshot._replace(sources=sources))
    if kind == "wheel":
        from ..shipping.wheel import pack_wheel

        data = pack_wheel(lock, data)
    path = Path(output)
    if output.endswith(("/", os.sep)) or path.is_dir():
        path /= name
    if path.is_file() and path.stat().st_size and not is_archive(path):
        message = f"{nearby(path)} is not an earlier build"
        raise TackroomError("ALREADY_EXISTS", message, "choose another -o")
    return _write(path, data, lock)


def file_name(lock: Lock, kind: Kind) -> str:
    if kind == "wheel":
        from ..shipping.wheel import wheel_name

        return wheel_name(lock)
    return f"{lock.name}-{lock.version}{ARCHIVE_SUFFIX}"


def _packed(snapshot: Snapshot) -> bytes:
    addresses_in = dialect_of_lock(snapshot.lock).addresses_in
    sources = {
        name: without_credentials(name, data, addresses_in)
        for name, data in snapshot.sources.items()
    }
    check_fetched(snapshot, sources)
    scrubbed = snapshot._replace(sources=sources)
    check_unused_text(scrubbed)
    return pack(scrubbed)


def _write(path: Path, data: bytes, lock: Lock) -> Written:
    write_atomically(path, data)
    return Written(path, len(data), sha256(data).removeprefix("sha256:"), lock)
