"""Finds what a profile extends: depth first, from left to right, and each once."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, DiagnosticError, Related, suggest
from ..model.lock import LockedAncestor
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local, Named, Shipped, Wanted
from ..model.sources import Remote
from ..reading.profile import Profile, read_profile
from ..reading.sources import as_locked
from ..reading.text import decode, nearby, read_bytes
from ..version import VERSION
from .inherited import inherited_name
from .inputs import Followed, Inputs
from .places import DISTROS, SHIPPED, names_in, shipped, yaml_name
from .policies import PolicyReader
from .site import Site

_INSTALLED = "installed:"
_MAX_DEPTH = 50


class Ancestor(NamedTuple):
    profile: Profile
    site: Site
    locked: LockedAncestor

    def file(self, stem: str) -> tuple[SourceFile, bytes] | None:
        return _file(self.site, stem, self.locked)


class Ancestry:
    """`ancestors` are in the order in which they apply. Each one's policy is added as it is met,
    so that its `allow.sources` binds whatever is fetched after it."""

    def __init__(self, inputs: Inputs, profile: Profile, site: Site) -> None:
        self.ancestors: list[Ancestor] = []
        self._inputs = inputs
        self._found: dict[Hashable, Ancestor] = {}
        self._named: dict[str, Origin] = {}
        self._descent: dict[Hashable, str] = {os.path.realpath(site.folder): profile.name}
        self._add_parents(profile, site)

    def _add_parents(self, profile: Profile, site: Site) -> tuple[str, ...]:
        """Give the names of all the ancestors of a profile."""
        names: list[str] = []
        for wanted, origin in profile.extends:
            with self._inputs.binding(origin):
                found, digest = self._find(wanted, site, origin)
                parent = self._add(found, digest, origin).locked
                if isinstance(wanted, Remote) and isinstance(found.source, Remote):
                    ranges = [wanted.range] if wanted.range else None
                    self._inputs.followed[parent.layer] = Followed(found.source, ranges)
                names += [*parent.extends, parent.name]
        return tuple(dict.fromkeys(names))

    def _add(self, site: Site, digest: str, listed: Origin) -> Ancestor:
        key = digest or os.path.realpath(site.folder)
        if key in self._found:
            return self._found[key]
        self._refuse_cycle(key)
        source = as_locked(site.source)
        locked = LockedAncestor("ancestor" if digest else site.folder.name, "", source, (), digest)
        if not (found := _file(site, "profile", locked)):
            hint = "name the folder that holds it; in a repository or an archive, use `subdir`"
            if yaml_name("bundle", names_in(site.folder), ""):
                hint = "it is a bundle: list it under `bundles`"
            raise TackroomError("NO_PROFILE", f"{source.describe()} has no profile.yml", hint)
        self._inputs.watched.append(Path(found[0].path))
        profile, data = self._inputs.options.memo.get(
            ("profile", key, source), lambda: _read(*found, locked)
        )
        locked = locked._replace(name=profile.name, version=profile.version)
        file = profile.origin.source
        self._claim_name(profile, listed)
        self._inputs.sources[inherited_name(locked, file.label)] = data
        PolicyReader(self._inputs, locked.layer).add(profile.policy, file, site)
        self._descent[key] = profile.name
        locked = locked._replace(extends=self._add_parents(profile, site))
        del self._descent[key]
        ancestor = self._found[key] = Ancestor(profile, site, locked)
        self.ancestors.append(ancestor)
        return ancestor

    def _refuse_cycle(self, key: Hashable) -> None:
        names = list(self._descent.values())
        if key in self._descent:
            cycle = [*names[list(self._descent).index(key) :], self._descent[key]]
            message = f"profiles extend each other: {' -> '.join(cycle)}"
            raise TackroomError("EXTENDS_CYCLE", message, "remove one of those `extends`")
        if len(names) > _MAX_DEPTH:
            message = f"profiles extend each other more than {_MAX_DEPTH} deep"
            raise TackroomError("EXTENDS_CYCLE", message, "list ancestors side by side")

    def _claim_name(self, profile: Profile, listed: Origin) -> None:
        """An ancestor's name is its layer's, so it must stand for one thing."""
        if first := self._named.get(profile.name):
            message = f"two different ancestors are named {profile.name!r}"
            related = [Related("the first", first), Related("the second", profile.origin)]
            hint = "extend the same one, at the same revision; or rename one"
            raise DiagnosticError(Diagnostic("DUPLICATE_PROFILE", message, listed, hint, related))
        self._named[profile.name] = profile.origin

    def _find(self, wanted: Wanted, site: Site, origin: Origin) -> tuple[Site, str]:
        """Where an item of `extends` lies and, if it was fetched, the digest of that."""
        if isinstance(wanted, Named):
            if found := _with_prefix(wanted.name, site.root):
                return found, ""
            wanted = Local(wanted.name)
        match site.follow(wanted):
            case Local(path):
                folder = site.root / os.path.expanduser(path)
                if not folder.is_dir():
                    raise _no_folder(folder, wanted, site)
                found = Site.local(site.root, folder)
                return found if site.source.folder else found._replace(source=site.source), ""
            case remote:
                return self._inputs.fetch_folder(remote, site.root, origin)


def _read(file: SourceFile, data: bytes, unnamed: LockedAncestor) -> tuple[Profile, bytes]:
    profile = read_profile(decode(data, file))
    _relabel(file, unnamed._replace(name=profile.name))
    return profile, data


def packaged_folder(ancestor: LockedAncestor) -> Path | None:
    """Where a shipped or installed ancestor lies now, if it is offered under its own name."""
    prefix = SHIPPED if ancestor.source.is_shipped else _INSTALLED
    site = _with_prefix(prefix + ancestor.name, Path())
    return site.folder if site else None


def _with_prefix(text: str, root: Path) -> Site | None:
    name = text.partition(":")[2]
    if text.startswith(SHIPPED):
        if name not in shipped(DISTROS):
            message = f"no profile named {name!r} ships with tackroom"
            raise TackroomError("NO_PROFILE", message, suggest(name, shipped(DISTROS)))
        return Site(root, DISTROS / name, Shipped(VERSION))
    if text.startswith(_INSTALLED):
        from .installed import PROFILES, find_installed

        if not (found := find_installed(name, PROFILES)):
            hint = f"install the package that has it as an entry point in `{PROFILES}`"
            raise TackroomError("NO_PROFILE", f"no package offers a profile {name!r}", hint)
        return Site(root, *found)
    if "://" in text:
        hint = "write it as a mapping with `git`, `url` or `oci`, such as `{git: URL, rev: v1}`"
        raise TackroomError("NO_PROFILE", "an address is no folder's path", hint)
    return None


def _no_folder(path: Path, wanted: Wanted, child: Site) -> TackroomError:
    written = wanted.describe() if isinstance(wanted, Local) else ""
    start = child.root / child.source.folder if child.source.folder else child.folder
    where = "the current folder" if nearby(start) == "." else nearby(start)
    if path.is_file():
        hint = "name the folder that holds profile.yml"
    elif written in shipped(DISTROS):
        hint = f"for the one that ships with tackroom, write {SHIPPED}{written}"
    elif meant := _from_above(start, written):
        hint = f"the path starts at {where}: did you mean {meant!r}?"
    else:
        hint = suggest(path.name, names_in(path.parent), f"the path starts at {where}")
    return TackroomError("NO_PROFILE", f"there is no folder {written}", hint)


def _from_above(folder: Path, written: str) -> str | None:
    """The way to a profile whose path was written from the wrong folder, such as the workspace."""
    downwards = [step for step in Path(written).parts if step != ".."]
    for above in Path(os.path.abspath(folder)).parents:
        if downwards and os.path.isfile(above.joinpath(*downwards, "profile.yml")):
            return Path(os.path.relpath(above.joinpath(*downwards), folder)).as_posix()
    return None


def _file(site: Site, stem: str, locked: LockedAncestor) -> tuple[SourceFile, bytes] | None:
    if not (name := yaml_name(stem, names_in(site.folder), locked.source.describe())):
        return None
    file = SourceFile("", name, path=nearby(site.folder / name))
    _relabel(file, locked)
    return file, read_bytes(site.folder / name)


def _relabel(file: SourceFile, locked: LockedAncestor) -> None:
    file.layer, file.label = locked.layer, locked.label(file.label.rpartition("/")[2])
    file.shown = file.path if locked.source.folder else file.label
