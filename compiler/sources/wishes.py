"""Who asks for a bundle, and a bundle that could answer."""

import os
import posixpath
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.origins import Origin
from ..model.source_kinds import Local, Named, Wanted
from ..model.sources import Remote, Source
from ..model.versions import version_of_tag
from ..reading.bundle import Need
from ..reading.sources import as_locked, place_of
from .bundles import find_local, find_named
from .inputs import Inputs, ReadBundle
from .site import Site, is_outside


class Wish(NamedTuple):
    """An item of a profile's `bundles`, or of a bundle's `needs`.

    `by` is its author's layer. `wanted` is the source as the root profile would write it; a need
    may leave that to others.
    """

    name: str
    range: str
    wanted: Wanted | None
    by: str
    origin: Origin

    @property
    def is_listed(self) -> bool:
        return not self.by.startswith("bundle:")


class Offer:
    """One bundle, found and read. A remote `wanted` is pinned, and has its credentials."""

    def __init__(self, read: ReadBundle, wanted: Wanted, *, is_by_tag: bool = False) -> None:
        self.read, self.bundle, self.wanted, self.is_by_tag = read, read.bundle, wanted, is_by_tag
        self.name, self.version = read.bundle.name, read.bundle.version
        if is_by_tag and isinstance(wanted, Remote):
            self.version = version_of_tag(wanted.tag, wanted.inner_folder) or self.version

    def needs(self, inputs: Inputs, root: Path) -> Iterator[Wish]:
        for need in self.bundle.needs:
            with inputs.locating(need.origin):
                wanted = need.source and self._follow(need, need.source, root)
            yield Wish(need.name, need.range, wanted, f"bundle:{self.name}", need.origin)

    def _follow(self, need: Need, source: Local | Remote, root: Path) -> Wanted:
        own: Source = self.wanted if isinstance(self.wanted, Remote) else self.bundle.source
        if own.folder is not None:
            return Site.local(root, root / own.folder).follow(source)
        if isinstance(source, Local):
            path = posixpath.normpath(source.path.replace("\\", "/"))
            if is_outside(path) or not isinstance(own, Remote):
                message = f"the bundle {self.name} is not local, and cannot need {source.path}"
                hint = f"its author must name {need.name} by a remote source, or by name"
                raise TackroomError("UNSAFE_PATH", message, hint)
        return Site(root, root, own).follow(source)


def find_offer(inputs: Inputs, site: Site, written: Wanted, origin: Origin) -> Offer:
    """Of a source with a range, this is the version that the lock has, or else the highest."""
    root, memo, wanted = site.root, inputs.options.memo, site.follow(written)
    as_written = written if isinstance(written, Local) else None
    match wanted:
        case Named(name):
            found = memo.get(("named", name), lambda: find_named(name, root))
            return Offer(inputs.read_bundle(*found, name), wanted)
        case Local(path):
            content, source = find_local(path, root, memo, written)
            if site.source.folder is None:  # It lies in a shipped or installed profile.
                source = site.source
            source = source.with_choices_of(wanted)
            return Offer(inputs.read_bundle(content, source, "bundle", as_written), wanted)
        case remote:
            content, pinned = inputs.fetch(remote, root, origin)
            read = inputs.read_bundle(content, as_locked(pinned), "bundle", as_written)
            return Offer(read, pinned, is_by_tag=bool(remote.range))


def identity(wanted: Wanted, root: Path) -> Hashable:
    """Equal for two spellings of one source."""
    if isinstance(wanted, Local):
        return os.path.realpath(root / os.path.expanduser(wanted.path)), *wanted.choices.items()
    return as_locked(wanted) if isinstance(wanted, Remote) else wanted


def place(wanted: Wanted, root: Path) -> Hashable:
    """Equal for two versions of one source."""
    return place_of(wanted) if isinstance(wanted, Remote) else identity(wanted, root)
