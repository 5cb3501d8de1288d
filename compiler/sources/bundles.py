"""Finds and reads the bundles that are on this machine: local, shipped and installed ones."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, is_of_setup, normalise

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.lock import Fetched, LockedBundle, LockedPlugin
from ..model.memo import NO_MEMO, Memo
from ..model.origins import SourceFile
from ..model.source_kinds import Installed, Local, Shipped, Wanted
from ..model.sources import Source
from ..reading.bundle import Bundle, Plugin, read_bundle
from ..reading.text import decode, nearby, read_bytes
from ..version import VERSION
from .places import BUNDLES, is_shipped_bundle, shipped, yaml_name

Found = tuple[Content, Source]  # With the source as the lock records it.


def find_local(
    path: str, profile: Path, memo: Memo = NO_MEMO, written: Wanted | None = None
) -> Found:
    """`written` is the item as an ancestor has it, whose path starts elsewhere."""
    folder = profile / os.path.expanduser(path.replace("\\", "/"))
    relative = Path(os.path.relpath(folder, profile)).as_posix()
    if folder.suffix == ".json" and folder.is_file():
        return _single_file(folder), Local(relative)
    if not folder.is_dir():
        hint = "the path is relative to profile.yml; `tackroom bundle new DIR` makes a bundle"
        shown = written.path if isinstance(written, Local) else path
        raise TackroomError("UNKNOWN_BUNDLE", f"there is no folder {shown}", hint)
    if os.path.samefile(folder, profile):
        hint = "move the bundle to a folder of its own, or the two would share patch.yml"
        raise TackroomError("UNKNOWN_BUNDLE", "a profile cannot be its own bundle", hint)
    key = ("folder", os.path.realpath(folder))
    return memo.get(key, lambda: Content.read(folder.absolute())), Local(relative)


def _single_file(path: Path) -> Content:
    if not is_of_setup(path.name):
        message = f"{path.name} starts with a dot, and may hold more than MCP servers"
        raise TackroomError("UNSAFE_PATH", message, "copy its `mcpServers` to an .mcp.json")
    return Content({path.name: normalise(read_bytes(path))}, path.absolute().parent)


def find_named(name: str, profile: Path) -> Found:
    if is_shipped_bundle(name):
        return _shipped(name)
    from .installed import find_installed

    if found := find_installed(name):
        folder, source = found
        return Content.read(folder), source
    if "/" in name or (profile / name).is_dir():
        keys = "`git`, `url` or `oci`" if "://" in name else "`path`"
        hint = f"write it as a mapping with {keys}, such as `- path: ./bundles/acme`"
    else:
        hint = suggest(name, named_bundles(), "install the package that provides it")
    raise TackroomError("UNKNOWN_BUNDLE", f"no bundle {name!r} is shipped or installed", hint)


def named_bundles() -> list[str]:
    """Those that are shipped or installed."""
    from .installed import installed_names

    return [*shipped(BUNDLES), *installed_names()]


def addable_bundles(profile: Path | None, listed: Iterable[Bundle]) -> Iterator[Bundle]:
    """For hints: the sound bundles that are installed, or lie beside a profile's own."""
    from .installed import installed_names

    finders = [partial(find_named, name, Path()) for name in installed_names()]
    if profile:
        above = {os.path.dirname(each.source.folder) for each in listed if each.source.folder}
        for folder in sorted({"bundles", *above}):
            for file in sorted((profile / folder).glob("*/bundle.y*ml")):
                finders.append(partial(find_local, f"{folder or '.'}/{file.parent.name}", profile))
    for find in finders:
        with contextlib.suppress(TackroomError, OSError):
            yield load_bundle(*find())


def working_copy(bundle: LockedBundle | Fetched, profile: Path) -> Content | None:
    """What is now in the place that a bundle was locked from. A fetched one has no such place."""
    match bundle.source:
        case Local(path):
            return find_local(path, profile)[0]
        case Shipped() | Installed():
            return find_named(bundle.name, profile)[0]
    return None


def bundle_file(content: Content, source: Source, name: str, stem: str) -> SourceFile | None:
    """Decode `bundle.yml` or `patch.yml`, if the bundle has it."""
    where = source.folder or f"<{name}>"
    if not (file := yaml_name(stem, content.files, where)):
        return None
    label = f"{where}/{file}"
    path = nearby(content.root / file) if content.root else label
    text = SourceFile(f"bundle:{name}", label, path=path, shown=path if source.folder else label)
    return decode(content.files[file], text)


def load_bundle(content: Content, source: Source, name: str = "bundle") -> Bundle:
    """`name` stands in file labels until `bundle.yml` has given the real one."""
    if not (text := bundle_file(content, source, name, "bundle")):
        hint = "name the folder that holds it; in a repository or an archive, use `subdir`"
        if yaml_name("profile", content.files, ""):
            hint = "it is a profile: list it under `extends`"
        message = f"{source.describe()} has no bundle.yml"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", message, hint=hint))
    bundle = read_bundle(text, content, source)
    if not source.folder:
        text.label = text.shown = text.label.replace(f"<{name}>", f"<{bundle.name}>")
    return bundle


@cache
def shipped_plugins() -> Mapping[str, Plugin]:
    bundles = [load_bundle(*_shipped(name), name) for name in shipped(BUNDLES)]
    return {name: plugin for bundle in bundles for name, plugin in bundle.plugins.items()}


def with_later_declarations(
    declared: Mapping[str, LockedPlugin], sources: Mapping[str, Source]
) -> Mapping[str, LockedPlugin]:
    """The bundles of 0.1.0 could not say what guards, so today's of the same names speak for them.

    `sources` are by the bundle's name. The result is for judging, and never goes into a lock.
    """
    silent = {name for name, source in sources.items() if source == Shipped("0.1.0")}
    if not silent:
        return declared
    lent = {}
    for name, plugin in shipped_plugins().items():
        if name.partition("/")[0] in silent:
            own = declared.get(name, plugin.locked)
            lent[name] = plugin.locked._replace(
                provides=own.provides, requires=own.requires, dependencies=own.dependencies
            )
    return {**declared, **lent}


def _shipped(name: str) -> Found:
    return Content.read(BUNDLES / name), Shipped(VERSION)
