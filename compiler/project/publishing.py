"""Signs and verifies built files, and moves them to and from a registry.

Every command loads this file, so what it needs is imported on use.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tackroom.runtime.errors import TackroomError

from ..dialects.choice import dialect_of_lock
from ..model.lock import Snapshot
from ..model.signers import SUFFIX
from ..model.sources import OCI
from ..reading.text import nearby
from ..sources.files import write_atomically
from ..sources.options import Options
from ..sources.places import OCI_CACHE
from .kept import open_archive

if TYPE_CHECKING:
    from ..model.references import Reference
    from ..sources.oci.artifacts import Artifact
    from ..sources.oci.manifests import Parcel
    from ..sources.signatures import Signer


class Verified(NamedTuple):
    """`signer` is None unless one was asked for. `is_signed` only says that FILE.sig exists.

    A signed file that is no build, such as a bundle or a provenance, has no `snapshot`.
    """

    snapshot: Snapshot | None
    signer: "Signer | None"
    is_signed: bool


class Pulled(NamedTuple):
    """`reference` has the manifest's digest."""

    path: Path
    reference: "Reference"
    is_signed: bool


def sign_file(path: Path, key: Path) -> Path:
    """Write FILE.sig, and give its path."""
    from ..sources.signatures import sign, signature_path

    write_atomically(signature_path(path), sign(path.read_bytes(), key))
    return signature_path(path)


def verify_file(
    path: Path, options: Options, signers: Path | None = None, revoked: Path | None = None
) -> Verified:
    """The signature is checked first, so that nothing of a stranger's is unpacked."""
    from ..shipping.carriers import carried_by
    from ..sources.signatures import find_signer, read_signers, signed_beside

    label = nearby(path)
    data = Path(label).read_bytes()
    signatures = signed_beside(path, data)
    signer = find_signer(signatures, read_signers(signers, revoked), label) if signers else None
    try:
        snapshot = open_archive(path, carried_by(data, label))
    except TackroomError as error:
        if signer and error.code == "INVALID_ARCHIVE":
            return Verified(None, signer, is_signed=True)
        raise
    dialect_of_lock(snapshot.lock).verify_sources(snapshot, options)
    return Verified(snapshot, signer, bool(signatures))


def push_file(path: Path, target: str, options: Options, *, force: bool) -> "Reference":
    """Publish an archive or a wheel with what lies beside it, or an image."""
    from ..shipping.carriers import carried_by, is_pex
    from ..shipping.layout import Layout, is_layout
    from ..sources.oci import manifests
    from ..sources.oci.artifacts import BESIDE, Artifact
    from ..sources.signatures import check_intact

    reference, label = _destination(target), nearby(path)
    if path.is_dir():
        hint = "push what `tackroom build` wrote; for a bundle, use `tackroom bundle push`"
        raise TackroomError("INVALID_ARCHIVE", f"{label} is a folder", hint)
    data = Path(label).read_bytes()
    if is_pex(data):
        raise TackroomError("INVALID_ARCHIVE", f"{label} is a pex", "push an archive or an image")
    lock = open_archive(path, carried_by(data, label)).lock
    if is_layout(data):
        return _push(Layout.of_tar(data, label).parcel(), reference, lock.version, options, force)
    near = {end: path.with_name(path.name + end) for end in BESIDE}
    beside = {end: file.read_bytes() for end, file in near.items() if file.is_file()}
    artifact = Artifact(path.name, data, beside)
    for signed in artifact.signatures:
        check_intact(signed, label)
    if not artifact.signatures:
        options.listener.note(f"{label} is not signed: `tackroom sign` signs it")
    facts = {manifests.VERSION: lock.version, manifests.LOCK_DIGEST: lock.digest}
    return _push(artifact.parcel("distribution", facts), reference, lock.version, options, force)


def push_folder(
    folder: Path, target: str, options: Options, *, key: Path | None, force: bool
) -> "Reference":
    """Publish a bundle, or a profile for others to extend."""
    from ..shipping.folders import pack_folder
    from ..sources.oci import manifests
    from ..sources.oci.artifacts import Artifact
    from ..sources.signatures import sign

    reference, packed = _destination(target), pack_folder(folder)
    artifact = Artifact(packed.name, packed.data, {SUFFIX: sign(packed.data, key)} if key else {})
    parcel = artifact.parcel(packed.kind, {manifests.VERSION: packed.version})
    return _push(parcel, reference, packed.version, options, force)


def pull_file(source: str, output: str | None, options: Options) -> Pulled:
    """`output` is a file or, if it is one already or ends with a slash, a folder."""
    from ..sources.places import is_archive

    artifact, reference = _pull(source, options)
    path = Path(output or ".")
    if path.is_dir() or (output or "").endswith(("/", os.sep)):
        path /= artifact.name
    if path.is_file() and path.stat().st_size and not is_archive(path):
        message = f"{nearby(path)} is there already, and is no archive"
        raise TackroomError("ALREADY_EXISTS", message, "choose another -o")
    _write(artifact, path)
    return Pulled(path, reference, bool(artifact.signatures))


def pulled_copy(source: str, options: Options) -> Path:
    """The archive that `oci://…` names, as a file in the home with its signature beside it."""
    from ..sources.copies import temporary_home

    artifact, reference = _pull(source, options)
    inside = Path(OCI_CACHE, str(reference.digest).removeprefix("sha256:"), artifact.name)
    try:
        return _write(artifact, options.home / inside)
    except OSError:  # The home is read-only, or there is none.
        return _write(artifact, temporary_home() / inside)


def _pull(source: str, options: Options) -> tuple["Artifact", "Reference"]:
    """Nothing reaches the disk before the policy has admitted it."""
    from ..sources.oci.artifacts import pull_artifact
    from ..sources.oci.registry import Registry
    from .admission import admit_pulled

    reference = _reference(source)
    with Registry(reference, options) as registry:
        artifact, digest = pull_artifact(registry)
        admit_pulled(str(reference), artifact.signatures, options)
        registry.keep()
    return artifact, reference._replace(digest=digest)


def _write(artifact: "Artifact", path: Path) -> Path:
    """A file that is already right keeps its time, by which `gc` knows what has used it."""
    from ..sources.oci.artifacts import BESIDE

    files = {"": artifact.data, **artifact.beside}
    for end in ("", *BESIDE):
        file = path.with_name(path.name + end)
        if end not in files:
            file.unlink(missing_ok=True)
        elif not file.is_file() or file.read_bytes() != files[end]:
            write_atomically(file, files[end])
    return path


def _reference(text: str) -> "Reference":
    from ..model.references import Reference

    reference = Reference.parse(text)
    if not text.startswith(OCI):
        message = f"{text} does not start with {OCI}"
        raise TackroomError("INVALID_VALUE", message, f"write {reference}")
    return reference


def _destination(text: str) -> "Reference":
    if (reference := _reference(text)).digest:
        hint = "write a tag, or nothing for the version"
        raise TackroomError("INVALID_VALUE", "a push takes no digest", hint)
    return reference


def _push(
    parcel: "Parcel", reference: "Reference", version: str, options: Options, force: bool
) -> "Reference":
    from ..model.references import tag_of
    from ..sources.oci.registry import Registry

    tagged = reference._replace(tag=reference.tag or tag_of(version))
    with Registry(tagged, options, to_push=True) as registry:
        return registry.push(parcel, force=force)
