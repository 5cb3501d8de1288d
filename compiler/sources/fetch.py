"""Remote sources: pinned by the lock, fetched once, and then taken from the store."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, is_shipped
from tackroom.runtime.values import canonical

from ..model.diagnostics import DiagnosticError
from ..model.lock import Fetched, Lock, LockedBundle
from ..model.references import Reference
from ..model.signers import SUFFIX, Signed
from ..model.source_kinds import Git, Oci, Url
from ..model.sources import Remote
from ..reading.credentials import public_url
from ..reading.policy import Rule
from ..reading.profile import read_profile
from ..reading.sources import as_locked, identity_of
from ..reading.text import read_source
from .files import write_atomically
from .keeping import lfs_pointer_in
from .options import Options
from .places import names_in, yaml_name
from .previous import PreviousLock
from .store import ContentStore
from .trust import keep_signatures, read_signatures, require_signed
from .unpack import as_content, content_of, read_tar

_MARKERS = frozenset({"bundle.yml", "bundle.yaml", "profile.yml", "profile.yaml"})
# Beside one of these, what is not read was never meant to be.
_MANIFESTS = frozenset(
    {"plugin.json", ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json"}
)


class _Fetched(NamedTuple):
    """Signatures are looked for only if a rule asks for them."""

    pin: str
    content: Content
    find_signatures: Callable[[], list[Signed]]


def fetch_listed(
    wanted: Remote,
    root: Path,
    options: Options,
    previous: PreviousLock,
    signers: Sequence[Rule] = (),
) -> tuple[Content, Remote]:
    """Get what a profile lists: as the lock pins it, unless there is no pin or it is to move.

    The source comes back with its pin. It must be signed as each of the `signers` rules says.
    """
    locked = None
    if earlier := _locked_from(wanted, previous, options):
        part, pin = earlier
        if wanted.pin in (None, pin):  # A `sha256` in the profile wins over the lock's.
            locked, wanted = part, wanted.with_pin(pin)

    def fetch() -> tuple[Content, str | None]:
        if signers:
            return _signed(wanted, root, options, signers)
        if (wanted.pin or options.offline) and (found := _from_store(wanted, options)):
            return found
        if locked and options.offline and (content := previous.pinned_copy(locked)):
            with contextlib.suppress(OSError):  # The home may be read-only.
                content = ContentStore(options.home).keep(content)
            return content, wanted.pin
        return _from_network(wanted, root, options)

    key = ("fetch", wanted, place_on_machine(wanted, root), *(rule.meaning for rule in signers))
    content, pin = options.memo.get(key, fetch)
    return content, wanted.with_pin(pin)


def fetch_locked(source: Remote, folders: Sequence[Path], options: Options) -> Content:
    """Get what a lock names. `folders` are its profile's, and then those of its ancestors.

    Their files may have the credentials that a lock lacks.
    """
    return _from_network(_with_credentials(source, folders), folders[0], options)[0]


def vouch_for_locked(lock: Lock, signers: Sequence[Rule], root: Path, options: Options) -> None:
    """Raise unless each fetched part of a lock is what a signed source gives."""
    local = [root / each.source.folder for each in lock.ancestors if each.source.folder]
    addresses = {each.layer: each.source.address for each in lock.ancestors}
    addresses |= {each.file: each.source.address for each in lock.policy.stated if each.source}
    stated = [
        (rule, addresses.get(rule.origin.source.label) or addresses.get(rule.origin.layer))
        for rule in signers
    ]
    for part in lock.sourced:
        if not isinstance(part.source, Remote):
            continue
        # An ancestor or a policy is not held to the rule that it brings.
        is_bundle = isinstance(part, LockedBundle)
        rules = [rule for rule, at in stated if is_bundle or at != part.source.address]
        source = _with_credentials(part.source, [root, *local])
        if rules and _signed(source, root, options, rules)[0].digest != part.digest:
            message = f"{part.name} in the lock is not what {part.source.describe()} holds"
            raise TackroomError("DIGEST_MISMATCH", message, "run `tackroom lock`")


def _with_credentials(source: Remote, folders: Sequence[Path]) -> Remote:
    addresses = (listed.address for folder in folders for listed in _listed(folder))
    address = next((each for each in addresses if public_url(each) == source.address), None)
    return source.with_address(address or source.address)


def _locked_from(
    wanted: Remote, previous: PreviousLock, options: Options
) -> tuple[Fetched, str | None] | None:
    """What the lock has from this source, with its pin, unless that is to move."""
    parts = list(previous.pinned())
    named = [part for part in parts if {"*", part.name} & set(options.upgrade)]
    moving = {_whole(part.source) for part in named if isinstance(part.source, Remote)}
    for part in parts:
        source = part.source
        if not isinstance(source, Remote) or part in named:
            continue
        # What an ancestor or a policy names by a path has no pin of its own, so they move together.
        if _whole(source) in moving and not previous.is_bundle(part):
            continue
        is_sound = re.fullmatch("(sha256:)?[0-9a-f]{40,64}", source.pin or "")
        if is_sound and identity_of(source) == identity_of(wanted):
            return part, source.pin
    return None


def _whole(source: Remote) -> Remote:
    """The pinned commit or archive that a source is a folder of."""
    return source.with_inner_folder("")


def _listed(folder: Path) -> list[Remote]:
    with contextlib.suppress(DiagnosticError):
        if name := yaml_name("profile", names_in(folder), ""):
            profile = read_profile(read_source(folder / name, "profile", name))
            return [wanted for wanted in profile.sources if isinstance(wanted, Remote)]
    return []


def place_on_machine(wanted: Remote, root: Path) -> str:
    """A repository may be named by its path from the profile."""
    has_scheme = re.match(r"[^/]+:", wanted.address)
    return wanted.address if has_scheme else str(root / os.path.expanduser(wanted.address))


def note_path(source: Remote, options: Options) -> Path:
    """Where the store notes what a source gave: at its pin, or without one when last asked."""
    key = canonical([identity_of(source).to_json(), source.pin])
    return options.home / "store" / "sources" / hashlib.sha256(key).hexdigest()


def _from_store(wanted: Remote, options: Options) -> tuple[Content, str | None] | None:
    # The digest comes from this machine's own note of the fetch, and never from the lock.
    with contextlib.suppress(OSError, ValueError):
        pin, digest = json.loads(note_path(wanted, options).read_bytes())
        if content := ContentStore(options.home).get(digest):
            return content, pin
    return None


def _signed(
    wanted: Remote, root: Path, options: Options, signers: Sequence[Rule]
) -> tuple[Content, str | None]:
    """From the store, if the signatures that were kept there hold today. If not, fetch it again."""
    if (wanted.pin or options.offline) and (found := _from_store(wanted, options)):
        pinned = wanted.with_pin(found[1])
        kept = read_signatures(_signatures_path(pinned, options))
        if kept is None and options.offline:
            message = f"the signature of {public_url(wanted.address)} is not in the store"
            raise TackroomError("OFFLINE", message, "run once without --offline")
        try:
            require_signed(signers, kept or (), as_locked(pinned).describe())
            return found
        except DiagnosticError:
            if options.offline:
                raise
    return _from_network(wanted, root, options, signers)


def _signatures_path(pinned: Remote, options: Options) -> Path:
    return note_path(pinned.with_inner_folder(""), options).with_suffix(".signed")


def _from_network(
    wanted: Remote, root: Path, options: Options, signers: Sequence[Rule] = ()
) -> tuple[Content, str]:
    label = public_url(wanted.address)
    if options.offline:
        raise TackroomError("OFFLINE", f"{label} is not in the store", "run once without --offline")
    options.listener.progress("Fetching", label)
    match wanted:
        case Git():
            pin, content, find_signatures = _from_git(wanted, root, options)
        case Url():
            pin, content, find_signatures = _from_url(wanted, options)
        case Oci():
            pin, content, find_signatures = _from_oci(wanted, options)
        case _:
            raise NotImplementedError(type(wanted))
    signatures = find_signatures() if signers else []
    require_signed(signers, signatures, as_locked(wanted.with_pin(pin)).describe())
    if name := lfs_pointer_in(content):
        message = f"{label} holds the Git LFS pointer {name!r}, and LFS files are not fetched"
        hint = "ask its publisher to commit the file itself, or list a checkout with `path`"
        raise TackroomError("UNSAFE_ARCHIVE", message, hint)
    if content.unread and _MANIFESTS.isdisjoint(content.files):
        unread = ", ".join(map(repr, content.unread))
        options.listener.note(f"these parts of {label} are not read: {unread}")
    try:
        content = ContentStore(options.home).keep(content)
        for asked in {wanted, wanted.with_pin(pin)}:
            write_atomically(note_path(asked, options), json.dumps([pin, content.digest]).encode())
        if signatures:
            keep_signatures(_signatures_path(wanted.with_pin(pin), options), signatures)
    except OSError as error:
        options.listener.note(f"{label} cannot be kept in {options.home}: {error.strerror}")
    return content, pin


def _from_git(wanted: Git, root: Path, options: Options) -> _Fetched:
    from .git import fetch_tree
    from .git_signatures import fetch_signatures

    def leave_out(name: str) -> None:
        why = "it is a submodule, or a link to nothing in this source"
        options.listener.note(f"{name!r} of {public_url(wanted.git)} is left out: {why}")

    place, rev = place_on_machine(wanted, root), wanted.commit or wanted.rev or "HEAD"
    commit, files = fetch_tree(place, rev, wanted.subdir or "", leave_out)
    _check_pin(wanted, commit)
    content = content_of(files, wanted.inner_folder)
    return _Fetched(commit, content, lambda: fetch_signatures(place, commit, wanted.rev))


def _from_url(wanted: Url, options: Options) -> _Fetched:
    from .download import AbsentError, download

    data = download(wanted.url, options.listener)
    digest = hashlib.sha256(data).hexdigest()
    _check_pin(wanted, digest)

    def find_signatures() -> list[Signed]:
        path, mark, query = wanted.url.partition("?")
        try:
            return [Signed(data, download(f"{path}{SUFFIX}{mark}{query}", options.listener))]
        except AbsentError:
            return []

    content = _unwrapped(read_tar(data, public_url(wanted.url)), wanted.inner_folder)
    return _Fetched(digest, content, find_signatures)


def _from_oci(wanted: Oci, options: Options) -> _Fetched:
    from .oci.artifacts import pull_artifact
    from .oci.registry import Registry

    tag, digest = f":{wanted.tag}" if wanted.tag else "", f"@{wanted.pin}" if wanted.pin else ""
    with Registry(Reference.parse(wanted.address + tag + digest), options) as registry:
        artifact, pin = pull_artifact(registry)
    content = _unwrapped(read_tar(artifact.data, wanted.address), wanted.inner_folder)
    return _Fetched(pin, content, lambda: artifact.signatures)


def _check_pin(wanted: Remote, got: str) -> None:
    if wanted.pin and got != wanted.pin:
        message = f"{public_url(wanted.address)} is pinned to {wanted.pin}, but gave {got}"
        hint = "if the change is expected, run `tackroom lock --upgrade`, and mend any `sha256`"
        raise TackroomError("DIGEST_MISMATCH", message, hint)


def _unwrapped(files: dict[str, bytes], subdir: str) -> Content:
    """Archives often wrap everything in one folder, which is then passed over."""
    content = as_content(files, subdir)
    tops = {name.partition("/")[0] for name in files if is_shipped(name)}
    if len(tops) != 1 or not _MARKERS.isdisjoint(content.files):
        return content
    inner = as_content(files, f"{min(tops)}/{subdir}")
    # In another agent's set-up, the one folder may be a part of it.
    is_part = tops <= {"commands", "agents"} or not all(map(is_shipped, as_content(files).files))
    return content if not inner.files or (is_part and _MARKERS.isdisjoint(inner.files)) else inner
