"""Remote sources: pinned by the lock, fetched once, and then taken from the store."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import canonical

from ..model.diagnostics import DiagnosticError
from ..model.lock import Fetched
from ..model.source_kinds import Git, Url
from ..model.sources import Remote
from ..reading.credentials import public_url
from ..reading.profile import read_profile
from ..reading.sources import identity_of
from ..reading.text import read_source
from .files import write_atomically
from .keeping import lfs_pointer_in
from .options import Options
from .places import names_in, yaml_name
from .previous import PreviousLock
from .store import ContentStore
from .unpack import as_content, read_tar

_MARKERS = frozenset({"bundle.yml", "bundle.yaml", "profile.yml", "profile.yaml"})


def fetch_listed(
    wanted: Remote, root: Path, options: Options, previous: PreviousLock
) -> tuple[Content, Remote]:
    """Get what a profile lists: as the lock pins it, unless there is no pin or it is to move.

    The source comes back with its pin.
    """
    locked = None
    if earlier := _locked_from(wanted, previous, options):
        part, pin = earlier
        if wanted.pin in (None, pin):  # A `sha256` in the profile wins over the lock's.
            locked, wanted = part, wanted.with_pin(pin)

    def fetch() -> tuple[Content, str | None]:
        if (wanted.pin or options.offline) and (found := _from_store(wanted, options)):
            return found
        if locked and options.offline and (content := previous.pinned_copy(locked)):
            with contextlib.suppress(OSError):  # The home may be read-only.
                content = ContentStore(options.home).keep(content)
            return content, wanted.pin
        return _from_network(wanted, root, options)

    content, pin = options.memo.get(("fetch", wanted, place_on_machine(wanted, root)), fetch)
    return content, wanted.with_pin(pin)


def fetch_locked(source: Remote, folders: Sequence[Path], options: Options) -> Content:
    """Get what a lock names. `folders` are its profile's, and then those of its ancestors.

    Their files may have the credentials that a lock lacks.
    """
    addresses = (listed.address for folder in folders for listed in _listed(folder))
    address = next((each for each in addresses if public_url(each) == source.address), None)
    return _from_network(source.with_address(address or source.address), folders[0], options)[0]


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
        is_sound = re.fullmatch("[0-9a-f]{40,64}", source.pin or "")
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


def _from_network(wanted: Remote, root: Path, options: Options) -> tuple[Content, str]:
    label = public_url(wanted.address)
    if options.offline:
        raise TackroomError("OFFLINE", f"{label} is not in the store", "run once without --offline")
    options.listener.progress("Fetching", label)
    match wanted:
        case Git():
            pin, content = _from_git(wanted, root)
        case Url():
            pin, content = _from_url(wanted, options)
        case _:
            raise NotImplementedError(type(wanted))
    if name := lfs_pointer_in(content):
        message = f"{label} holds the Git LFS pointer {name!r}, and LFS files are not fetched"
        hint = "ask its publisher to commit the file itself, or list a checkout with `path`"
        raise TackroomError("UNSAFE_ARCHIVE", message, hint)
    try:
        content = ContentStore(options.home).keep(content)
        for asked in {wanted, wanted.with_pin(pin)}:
            write_atomically(note_path(asked, options), json.dumps([pin, content.digest]).encode())
    except OSError as error:
        options.listener.note(f"{label} cannot be kept in {options.home}: {error.strerror}")
    return content, pin


def _from_git(wanted: Git, root: Path) -> tuple[str, Content]:
    from .git import fetch_tree

    place = place_on_machine(wanted, root)
    commit, files = fetch_tree(place, wanted.commit or wanted.rev or "HEAD", wanted.subdir or "")
    _check_pin(wanted, commit)
    return commit, as_content(files)


def _from_url(wanted: Url, options: Options) -> tuple[str, Content]:
    from .download import download

    data = download(wanted.url, options.listener)
    digest = hashlib.sha256(data).hexdigest()
    _check_pin(wanted, digest)
    return digest, _unwrapped(read_tar(data, public_url(wanted.url)), wanted.subdir or "")


def _check_pin(wanted: Remote, got: str) -> None:
    if wanted.pin and got != wanted.pin:
        message = f"{public_url(wanted.address)} is pinned to {wanted.pin}, but gave {got}"
        hint = "if the change is expected, run `tackroom lock --upgrade`, and mend any `sha256`"
        raise TackroomError("DIGEST_MISMATCH", message, hint)


def _unwrapped(files: dict[str, bytes], subdir: str) -> Content:
    """Archives often wrap everything in one folder, which is then passed over."""
    content = as_content(files, subdir)
    tops = {name.partition("/")[0] for name in as_content(files).files}
    if len(tops) == 1 and _MARKERS.isdisjoint(content.files):
        inner = as_content(files, f"{tops.pop()}/{subdir}")
        return inner if inner.files else content
    return content
