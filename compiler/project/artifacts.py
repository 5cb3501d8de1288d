"""Writes a snapshot as a pin, or as a build with its provenance and signature."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import normalise
from tackroom.runtime.values import JsonObject, sha256

from ..dialects.choice import dialect_of_lock
from ..model.lock import Lock, Snapshot
from ..model.signers import SUFFIX
from ..model.sources import OCI
from ..model.stages import Stage
from ..reading.text import nearby
from ..shipping.archive import pack
from ..shipping.provenance import commit_of, digest_set, statement, statement_path
from ..shipping.scrub import check_fetched, check_unused_text, without_credentials
from ..sources.files import write_atomically
from ..sources.options import Listener, Options, Packing
from ..sources.places import ARCHIVE_SUFFIX, is_archive
from ..sources.signatures import sign, signature_path

Kind = Literal["archive", "wheel", "pex", "image"]
_SUFFIXES = {"archive": ARCHIVE_SUFFIX, "pex": ".pex", "image": ".oci.tar"}


class Written(NamedTuple):
    """`sha256` is that of the file, in hex. A wheel has tackroom's `own_wheel` beside it.

    `image` is the digest by which a registry knows an image.
    """

    path: Path
    size: int
    sha256: str
    lock: Lock
    own_wheel: Path | None = None
    provenance: Path | None = None
    signature: Path | None = None
    image: str | None = None


class _Made(NamedTuple):
    """`inputs` are what went in beside the lock, as the provenance lists them."""

    data: bytes
    image: str | None = None
    inputs: Sequence[JsonObject] = ()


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
    snapshot: Snapshot,
    kind: Kind,
    output: str,
    root: Path,
    options: Options,
    *,
    with_home: bool,
    packing: Packing,
    rev: str,
) -> Written:
    """`output` is a file or, if it is one already or ends with a slash, a folder.

    `rev` is where git may have this state. Nothing is written until all is packed and signed.
    """
    lock = snapshot.lock
    if lock.layers_at(Stage.HOME) and not with_home:
        hint = "run `tackroom lock --no-home` first, or ship it on purpose with --with-home"
        raise TackroomError("HOME_IN_LOCK", "the lock holds a home patch, which is personal", hint)
    if kind in ("pex", "image") and not lock.python:
        hint = "write `python: {lock: true}` in profile.yml, and run `tackroom lock`"
        raise TackroomError("NO_LOCK", f"the {kind} needs the Python packages to be locked", hint)
    sources = {name: normalise(data) for name, data in snapshot.sources.items()}
    name = file_name(lock, kind)
    archive = _packed(snapshot._replace(sources=sources))
    path = Path(output)
    if output.endswith(("/", os.sep)) or path.is_dir():
        path /= name
    if path.is_file() and path.stat().st_size and not _is_a_build(path):
        message = f"{nearby(path)} is not an earlier build"
        raise TackroomError("ALREADY_EXISTS", message, "choose another -o")
    made = _Made(archive)
    if kind != "archive":
        made = _wrapped(archive, kind, lock, root, options, packing)
    commit = commit_of(root, snapshot, rev)
    provenance = statement_path(path)
    files = {path: made.data}
    files[provenance] = statement(path.name, made.data, kind, lock, commit, made.inputs)
    if packing.key:
        files |= {signature_path(file): sign(data, packing.key) for file, data in files.items()}
    else:
        _drop_stale_signatures(files, options.listener)
    written = _write(path, files.pop(path), lock, mode=0o777 if kind == "pex" else None)
    for file, data in files.items():
        write_atomically(file, data)
    return written._replace(
        own_wheel=_write_own_wheel(path) if kind == "wheel" else None,
        provenance=provenance,
        signature=signature_path(path) if packing.key else None,
        image=made.image,
    )


def _wrapped(
    archive: bytes, kind: Kind, lock: Lock, root: Path, options: Options, packing: Packing
) -> _Made:
    """The archive has a signature of its own inside, since only that is left at boot."""
    from ..shipping.wheel import ARCHIVE, pack_wheel
    from ..sources.packages.environments import Environments

    carried = {ARCHIVE: archive}
    if packing.key:
        carried[ARCHIVE + SUFFIX] = sign(archive, packing.key)
    if kind == "wheel":
        return _Made(pack_wheel(lock, carried))
    if kind == "pex":
        from ..shipping.pex import pack_pex

        return _Made(pack_pex(lock, carried, Environments(root, options)))
    from ..model.references import tag_of
    from ..shipping.base_image import load_base
    from ..shipping.image import pack_image
    from ..shipping.layout import pack_layout

    base = load_base(str(packing.base), packing.platform, options)
    image = pack_image(lock, carried, base, Environments(root, options))
    used = {"name": "base", "digest": digest_set(base.digest)}
    inputs = [{**used, "uri": OCI + base.name} if base.name else used]
    return _Made(pack_layout(image, tag_of(lock.version)), image.manifest.digest, inputs)


def _drop_stale_signatures(files: Mapping[Path, bytes], listener: Listener) -> None:
    for path, data in files.items():
        signature = signature_path(path)
        if signature.is_file() and not (path.is_file() and path.read_bytes() == data):
            signature.unlink()
            listener.note(f"removed {nearby(signature)}, which was about the earlier build")


def _is_a_build(path: Path) -> bool:
    from ..shipping.carriers import is_pex
    from ..shipping.layout import is_layout

    with path.open("rb") as file:
        start = file.read(4096)
    return is_pex(start) or is_layout(start) or is_archive(path)


def _write_own_wheel(beside: Path) -> Path:
    """tackroom is not on PyPI, so an installer must be given its wheel, or might take another's."""
    from ..shipping.wheel import own_wheel

    name, data = own_wheel()
    path = beside.parent / "tackroom" / name
    write_atomically(path, data)
    return path


def file_name(lock: Lock, kind: Kind) -> str:
    if kind == "wheel":
        from ..shipping.wheel import wheel_name

        return wheel_name(lock)
    return f"{lock.name}-{lock.version}{_SUFFIXES[kind]}"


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
