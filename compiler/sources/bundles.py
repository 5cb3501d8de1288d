"""Finds the content of each bundle that a profile lists."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import JsonObject

from ..diagnostics import Diagnostic, DiagnosticError, suggest
from ..origins import Source
from ..reading.bundle import Bundle, Plugin, read_bundle
from ..reading.text import decode, nearby
from ..version import VERSION
from .places import BUNDLES, is_shipped_bundle, shipped, yaml_name

Found = tuple[Content, JsonObject]  # With the source as the lock records it.
Fetch = Callable[[JsonObject], Found]


def find_bundle(spec: JsonObject, profile: Path, fetch: Fetch) -> Found:
    if "path" in spec:
        folder = profile / os.path.expanduser(spec["path"].replace("\\", "/"))
        if not folder.is_dir():
            hint = "the path is relative to profile.yml; `tackroom bundle new DIR` makes a bundle"
            raise TackroomError("UNKNOWN_BUNDLE", f"there is no folder {spec['path']}", hint)
        if os.path.samefile(folder, profile):
            hint = "move the bundle to a folder of its own, or the two would share patch.yml"
            raise TackroomError("UNKNOWN_BUNDLE", "a profile cannot be its own bundle", hint)
        return Content.read(folder.absolute()), {
            "path": Path(os.path.relpath(folder, profile)).as_posix()
        }
    if "name" not in spec:
        return fetch(spec)
    if is_shipped_bundle(spec["name"]):
        return Content.read(BUNDLES / spec["name"]), {"tackroom": VERSION}
    from .installed import find_installed, installed_names

    if found := find_installed(spec["name"]):
        return found
    otherwise = "install the package that provides it"
    if "/" in spec["name"] or (profile / spec["name"]).is_dir():
        kind = "path" if "://" not in spec["name"] else "git` or `url"
        hint = f"write it as a mapping with `{kind}`, such as `- path: ./bundles/acme`"
    else:
        hint = suggest(spec["name"], [*shipped(BUNDLES), *installed_names()], otherwise)
    raise TackroomError(
        "UNKNOWN_BUNDLE", f"no bundle {spec['name']!r} is shipped or installed", hint
    )


def bundle_file(content: Content, source: JsonObject, name: str, stem: str) -> Source | None:
    """Decode `bundle.yml` or `patch.yml`, if the bundle has it."""
    where = source.get("path", f"<{name}>")
    if not (file := yaml_name(stem, content.files, where)):
        return None
    label = f"{where}/{file}"
    path = nearby(content.root / file) if content.root else label
    text = Source(f"bundle:{name}", label, path=path, shown=path if "path" in source else label)
    return decode(content.files[file], text)


def load_bundle(content: Content, source: JsonObject, name: str = "bundle") -> Bundle:
    """`name` stands in file labels until `bundle.yml` has given the real one."""
    if not (text := bundle_file(content, source, name, "bundle")):
        where = next(iter(source.values()))
        hint = "name the folder that holds it; in a repository or an archive, use `subdir`"
        raise DiagnosticError(Diagnostic("UNKNOWN_BUNDLE", f"{where} has no bundle.yml", hint=hint))
    bundle = read_bundle(text, content, source)
    if "path" not in source:
        text.label = text.shown = text.label.replace(f"<{name}>", f"<{bundle.name}>")
    return bundle


@cache
def shipped_plugins() -> Mapping[str, Plugin]:
    bundles = [load_bundle(Content.read(BUNDLES / name), {}, name) for name in shipped(BUNDLES)]
    return {name: plugin for bundle in bundles for name, plugin in bundle.plugins.items()}
