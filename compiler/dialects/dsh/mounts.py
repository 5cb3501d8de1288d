"""Each row as dsh would mount it: the file that its name stands for, and what that code says."""

import os
from functools import cache, cached_property
from pathlib import Path

from ...model.origins import Origin, SourceFile
from ...model.values import Map, Seq
from ...passes.rows import Row
from ...reading.text import nearby
from .conditions import GROUPS, conditions_of
from .declared import Mention, Reading
from .evidence import read_code
from .library import Library, can_read_code
from .names import HOST, SCOPE
from .profile import DshProfile
from .resolution import Missing, Resolved, Resolver, is_path

BUILT_IN = ("cordis:group", "cordis:include")
# These start rows that are written elsewhere, or in a config that is not marked as a group's.
_HOLDERS = (*GROUPS, "cordis:include", f"{SCOPE}/cordis-plugin-include")
_RELOADER = f"{SCOPE}/cordis-plugin-hmr"  # It mounts only plugins that were running already.
HOST_SERVICES = ("appExit", "cmdlineArgs", "dshHomePath", "launchEnvironment", "loader")
_LAUNCHERS = (f"{HOST}-app-boot", f"{HOST}-cmdline")


class Code:
    """The code that a profile can reach. `library` is None without the extra."""

    def __init__(self, profile: DshProfile) -> None:
        self.release, host = profile.release, profile.installation.package
        self.resolver = Resolver(
            os.path.realpath(profile.root),
            str(host) if host else None,
            [os.path.realpath(package.folder) for package in profile.outsiders.values()],
            is_exact=self.release.is_first,
        )
        # Through a link, dsh sees the folders around the link, and not those around its target.
        self.roots = list(dict.fromkeys([str(profile.root), self.resolver.profile]))
        home = profile.inputs.options.home
        self.library = Library(self.resolver, home) if can_read_code() else None
        self.resolve = cache(self.resolver.resolve)
        self._read = cache(read_code)

    def host_services(self) -> set[str]:
        """What dsh provides before any row starts. Later releases have more than the first."""
        found, host = set(HOST_SERVICES), self.resolver.host
        if self.library and host and not self.release.is_first:
            for name in ("./lib/bin.js", *_LAUNCHERS):
                if isinstance(path := self.resolve(name, host), str):
                    reading = self.library.read(path, is_shipped=True, is_launcher=True)
                    found.update(mention.name for mention in reading.hints)
        return found

    def origin(self, mention: Mention, named: Origin) -> Origin:
        """A place in a package; or in a loose file, which belongs to the layer that `named` it."""
        path, resolver = Path(mention.path), self.resolver
        folder = resolver.package_around(str(path.parent))
        package = folder != resolver.profile and folder and resolver.manifest(folder).get("name")
        if folder and package:
            layer, label = f"bundle:{package}", f"<{package}>/{path.relative_to(folder).as_posix()}"
        elif path.is_relative_to(resolver.profile):
            layer, label = named.layer, path.relative_to(resolver.profile).as_posix()
        else:
            layer, label = named.layer, path.name
        data = self._read(mention.path) or b""
        before = _text(data[: mention.offset])
        shown = label if self.is_shipped(str(package), mention.path) else ""
        source = SourceFile(layer, label, _text(data), nearby(path), shown)
        return Origin(source, before.count("\n") + 1, len(before) - before.rfind("\n"))

    def is_shipped(self, name: str, path: str) -> bool:
        return name.startswith(f"{SCOPE}/") and not path.startswith(self.resolver.profile + os.sep)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


class Mount:
    """`name` is empty unless the row's is text. `conditions` mean nothing for a disabled row."""

    def __init__(self, row: Row, code: Code) -> None:
        self.row, self._code = row, code
        name, origin = row.get(("name",))
        self.name: str = name if isinstance(name, str) else ""
        self.named = origin.of_value()
        self.conditions = conditions_of(row)

    @cached_property
    def file(self) -> Resolved:
        if not self.name or self.name.startswith("cordis:"):
            is_wrong = self.name and self.name not in BUILT_IN and self._code.release.is_first
            return Missing("dsh has no such built-in", choices=BUILT_IN) if is_wrong else None
        found = [self._code.resolve(self.name, folder) for folder in self._folders()]
        return next((each for each in found if not isinstance(each, Missing)), found[0])

    def _folders(self) -> list[str]:
        """Later releases take a relative name from its patch, unless a group's `config` set it."""
        release, roots = self._code.release, self._code.roots
        if not is_path(self.name) or release.is_first:
            return roots
        beside = os.path.dirname(os.path.abspath(self.named.source.path))
        is_settled = release.resolves_relative_names and not self.row.parent
        return [beside] if is_settled else [beside, *roots]

    @property
    def is_shipped(self) -> bool:
        return isinstance(self.file, str) and self._code.is_shipped(self.name, self.file)

    @property
    def is_hidden(self) -> bool:
        """Whether its plugin would be one of dsh's own, in an installation that shows none."""
        is_own = self.name.startswith(f"{SCOPE}/") and self.name not in GROUPS
        return is_own and self.file is None and self._code.resolver.host is None

    @cached_property
    def reading(self) -> Reading:
        """A plugin that cannot be loaded offers nothing, and one that is not seen anything."""
        if self.name in _HOLDERS:
            return Reading(is_open=not (self.name in GROUPS and self.row.is_group))
        if isinstance(self.file, Missing) or not self.row.fields.get("name"):
            return Reading()
        if self.file is None or self._code.library is None:
            return Reading(is_open=True)
        reading = self._code.library.read(self.file, is_shipped=self.is_shipped)
        return reading._replace(unread=(), is_open=False) if self.name == _RELOADER else reading

    @cached_property
    def needs(self) -> dict[str, Mention | Origin]:
        """Those of its code, and of the row's own `inject`, each with where it is written."""
        found: dict[str, Mention | Origin] = {each.name: each for each in self.reading.needs}
        inject = self.row.fields.get("inject")
        if isinstance(inject, Map):
            found |= inject.at
        elif isinstance(inject, Seq):
            items = zip(inject, inject.at, strict=True)
            found |= {str(name): at for name, at in items if isinstance(name, str)}
        return found

    @cached_property
    def offers(self) -> dict[str, Mention]:
        surest_last = sorted(self.reading.offers, key=lambda mention: mention.certain)
        return {mention.name: mention for mention in surest_last}

    def takes_keys_for(self, need: str) -> bool:
        """Whether a need is a key of an `inject` that is an object."""
        if isinstance(self.needs[need], Mention):
            return self.reading.needs_are_keys
        return isinstance(self.row.fields["inject"], Map)

    def origin(self, place: Mention | Origin) -> Origin:
        return self._code.origin(place, self.named) if isinstance(place, Mention) else place
