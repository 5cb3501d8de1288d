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
from ..sources.options import Options
from ..sources.places import ARCHIVE_SUFFIX, is_archive

Kind = Literal["archive", "wheel", "pex"]


class Written(NamedTuple):
    """`sha256` is that of the file, in hex. A wheel has tackroom's `own_wheel` beside it."""

    path: Path
    size: int
    sha256: str
    lock: Lock
    own_wheel: Path | None = None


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


def write_build(
    snapshot: Snapshot, kind: Kind, output: str, root: Path, options: Options, *, with_home: bool
) -> Written:
    """`output` is a file or, if it is one already or ends with a slash, a folder."""
    lock = snapshot.lock
    if lock.layers_at(Stage.HOME) and not with_home:
        hint = "run `tackroom lock --no-home` first, or ship it on purpose with --with-home"
        raise TackroomError("HOME_IN_LOCK", "the lock holds a home patch, which is personal", hint)
    sources = {name: normalise(data) for name, data in snapshot.sources.items()}
    name = file_name(lock, kind)
    data = _packed(snapshot._replace(sources=sources))
    path = Path(output)
    if output.endswith(("/", os.sep)) or path.is_dir():
        path /= name
    if path.is_file() and path.stat().st_size and not _is_a_build(path):
        message = f"{nearby(path)} is not an earlier build"
        raise TackroomError("ALREADY_EXISTS", message, "choose another -o")
    if kind == "wheel":
        return _write_wheels(path, data, lock)
    if kind == "pex":
        from ..shipping.pex import pack_pex
        from ..sources.packages.environments import Environments

        return _write(path, pack_pex(lock, data, Environments(root, options)), lock, mode=0o777)
    return _write(path, data, lock)


def _is_a_build(path: Path) -> bool:
    with path.open("rb") as file:
        is_pex = file.read(2) == b"#!" and b"PEX_ROOT" in file.read(4096)
    return is_pex or is_archive(path)


def _write_wheels(path: Path, archive: bytes, lock: Lock) -> Written:
    """tackroom is not on PyPI, so an installer must be given its wheel, or might take another's."""
    from ..shipping.wheel import own_wheel, pack_wheel

    written, (name, data) = _write(path, pack_wheel(lock, archive), lock), own_wheel()
    own = path.parent / "tackroom" / name
    write_atomically(own, data)
    return written._replace(own_wheel=own)


def file_name(lock: Lock, kind: Kind) -> str:
    if kind == "wheel":
        from ..shipping.wheel import wheel_name

        return wheel_name(lock)
    return f"{lock.name}-{lock.version}{'.pex' if kind == 'pex' else ARCHIVE_SUFFIX}"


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


def _write(path: Path, data: bytes, lock: Lock, *, mode: int | None = None) -> Written:
    write_atomically(path, data, mode=mode)
    return Written(path, len(data), sha256(data).removeprefix("sha256:"), lock)
