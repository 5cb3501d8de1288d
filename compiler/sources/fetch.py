"""Remote bundles: pinned by the lock, fetched once, and then taken from the store."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import canonical

from ..model.diagnostics import DiagnosticError
from ..model.lock import LockedBundle
from ..model.source_kinds import Git, Url
from ..model.sources import Remote
from ..reading.credentials import public_url
from ..reading.profile import read_profile
from ..reading.sources import identity_of
from ..reading.text import read_source
from .bundles import Found
from .files import write_atomically
from .keeping import lfs_pointer_in
from .options import Options
from .places import names_in, yaml_name
from .previous import PreviousLock
from .store import ContentStore
from .unpack import as_content, read_tar


def fetch_listed(wanted: Remote, root: Path, options: Options, previous: PreviousLock) -> Found:
    """Get what a profile lists: as the lock pins it, unless there is no pin or it is to move."""
    locked = None
    if earlier := _locked_from(wanted, previous, options):
        bundle, pin = earlier
        if wanted.pin in (None, pin):  # A `sha256` in the profile wins over the lock's.
            locked, wanted = bundle, wanted.with_pin(pin)
    if (wanted.pin or options.offline) and (found := _from_store(wanted, options)):
        return found
    if locked and options.offline and (content := previous.pinned_copy(locked)):
        with contextlib.suppress(OSError):  # The home may be read-only.
            content = ContentStore(options.home).keep(content)
        return content, locked.source
    return _from_network(wanted, root, options)


def fetch_locked(source: Remote, root: Path, options: Options) -> Content:
    """Get what a lock names. The profile beside it may have the credentials that a lock lacks."""
    twins = (listed for listed in _listed(root) if identity_of(listed) == identity_of(source))
    content, _ = _from_network(next(twins, source).with_pin(source.pin), root, options)
    return content


def _locked_from(
    wanted: Remote, previous: PreviousLock, options: Options
) -> tuple[LockedBundle, str | None] | None:
    """The locked bundle that came from this source, with its pin, unless that is to move."""
    for bundle in previous.bundles():
        source = bundle.source
        if not isinstance(source, Remote) or {"*", bundle.name} & set(options.upgrade):
            continue
        is_sound = re.fullmatch("[0-9a-f]{40,64}", source.pin or "")
        if is_sound and identity_of(source) == identity_of(wanted):
            return bundle, source.pin
    return None


def _listed(root: Path) -> list[Remote]:
    with contextlib.suppress(DiagnosticError):
        if name := yaml_name("profile", names_in(root), ""):
            profile = read_profile(read_source(root / name, "profile", name))
            return [wanted for wanted, _ in profile.bundles if isinstance(wanted, Remote)]
    return []


def _note_path(source: Remote, options: Options) -> Path:
    """Where the store notes what a source gave: at its pin, or without one when last asked."""
    key = canonical([identity_of(source).to_json(), source.pin])
    return options.home / "store" / "sources" / hashlib.sha256(key).hexdigest()


def _from_store(wanted: Remote, options: Options) -> Found | None:
    # The digest comes from this machine's own note of the fetch, and never from the lock.
    with contextlib.suppress(OSError, ValueError):
        pin, digest = json.loads(_note_path(wanted, options).read_bytes())
        if content := ContentStore(options.home).get(digest):
            return content, identity_of(wanted).with_pin(pin)
    return None


def _from_network(wanted: Remote, root: Path, options: Options) -> Found:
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
    if not yaml_name("bundle", content.files, label):
        hint = "name the folder that holds it with `subdir`"
        raise TackroomError("UNKNOWN_BUNDLE", f"{label} has no bundle.yml", hint)
    if name := lfs_pointer_in(content):
        message = f"{label} holds the Git LFS pointer {name!r}, and LFS files are not fetched"
        hint = "ask its publisher to commit the file itself, or list a checkout with `path`"
        raise TackroomError("UNSAFE_ARCHIVE", message, hint)
    try:
        content = ContentStore(options.home).keep(content)
        for asked in {wanted, wanted.with_pin(pin)}:
            write_atomically(_note_path(asked, options), json.dumps([pin, content.digest]).encode())
    except OSError as error:
        options.listener.note(f"{label} cannot be kept in {options.home}: {error.strerror}")
    return content, identity_of(wanted).with_pin(pin)


def _from_git(wanted: Git, root: Path) -> tuple[str, Content]:
    from .git import fetch_tree

    has_scheme = re.match(r"[^/]+:", wanted.git)
    place = wanted.git if has_scheme else str(root / os.path.expanduser(wanted.git))
    commit, files = fetch_tree(place, wanted.commit or wanted.rev or "HEAD", wanted.subdir or "")
    _check_pin(wanted, commit)
    return commit, as_content(files)


def _from_url(wanted: Url, options: Options) -> tuple[str, Content]:
    from .download import download

    data = download(wanted.url, options.listener)
    digest = hashlib.sha256(data).hexdigest()
    _check_pin(wanted, digest)
    return digest, _bundle_in(read_tar(data, public_url(wanted.url)), wanted.subdir or "")


def _check_pin(wanted: Remote, got: str) -> None:
    if wanted.pin and got != wanted.pin:
        message = f"{public_url(wanted.address)} is pinned to {wanted.pin}, but gave {got}"
        hint = "if the change is expected, run `tackroom lock --upgrade`, and mend any `sha256`"
        raise TackroomError("DIGEST_MISMATCH", message, hint)


def _bundle_in(files: dict[str, bytes], subdir: str) -> Content:
    """Archives often wrap everything in one folder, which is then passed over."""
    content = as_content(files, subdir)
    tops = {name.partition("/")[0] for name in as_content(files).files}
    if len(tops) == 1 and not {"bundle.yml", "bundle.yaml"} & content.files.keys():
        return as_content(files, f"{tops.pop()}/{subdir}")
    return content
