"""Reports each locked skill that could not load. A config key's `x-holds` says where they are."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tackroom.runtime.kit.skill_files import SKILL_FILE, read_skill
from tackroom.runtime.kit.text import decode

from ..model.diagnostics import Diagnostic, suggest
from ..model.origins import Origin, SourceFile
from ..model.values import Seq, kind_of
from ..reading.bundle import Plugin
from ..reading.markdown import read_page, skills_below
from ..reading.text import nearby
from .outcome import Outcome
from .rows import Row


class Files(NamedTuple):
    """What `!path` values can name. `label` goes before each name, and `root` holds them."""

    by_name: Mapping[str, bytes]
    label: str
    root: Path | None


FilesOf = Callable[[str], Files]  # By a bundle's name; "" gives the profile's own.


def check_skills(
    outcome: Outcome, plugins: Mapping[str, Plugin], files_of: FilesOf
) -> Iterator[Diagnostic]:
    for row in outcome.rows.values():
        if not row.is_enabled or not (plugin := plugins.get(row.plugin or "")):
            continue
        for key, schema in plugin.schema.get("properties", {}).items():
            holds = schema.get("x-holds") if isinstance(schema, dict) else None
            if not holds or not isinstance(items := row.config.get(key), Seq):
                continue
            for item, origin in zip(items, items.at, strict=True):
                if holds == "skill-folders":
                    yield from _check_folder(item, origin, files_of)
                elif isinstance(item, str):
                    yield from _check_listed(row, key, holds, item, origin, files_of)


def _check_folder(folder: object, origin: Origin, files_of: FilesOf) -> Iterator[Diagnostic]:
    if not (found := _locked(folder, files_of)):
        return
    files, path = found
    loose = [
        name
        for name in files.by_name
        if name.endswith(".md") and (posixpath.dirname(name) or ".") == path
        if posixpath.basename(name).lower() != "readme.md"
    ]
    for name in dict.fromkeys([*loose, *skills_below(path, files.by_name)]):
        if fault := _check_file(files, name, origin, "mend it, or move it out of the folder"):
            starts = decode(files.by_name[name][:100], "replace").lstrip()
            is_meant = name.endswith(SKILL_FILE) or starts.startswith("---")
            yield fault if is_meant else fault._replace(severity="warning")


def _check_listed(
    row: Row, key: str, holds: str, file: str, origin: Origin, files_of: FilesOf
) -> Iterator[Diagnostic]:
    """The files of such a list start at the row's `root`."""
    if not (found := _locked(row.config.get("root"), files_of)):
        return
    files, root = found
    name = posixpath.normpath(posixpath.join(root, file))
    if name not in files.by_name:
        message = f"row {row.id!r}: its `root` holds no {file}"
        yield Diagnostic("MISSING_FILE", message, origin, suggest(name, files.by_name, "remove it"))
        return
    hint = f"mend it, or leave it out: `- {{id: {row.id}, drop: {{{key}: [{file}]}}}}`"
    if fault := _check_file(files, name, origin, hint, is_command=holds == "command-files"):
        yield fault


def _locked(value: object, files_of: FilesOf) -> tuple[Files, str] | None:
    if not isinstance(value, dict) or kind_of(value) != "$path":
        return None
    bundle, _, path = str(value["$path"]).rpartition(":")
    return files_of(bundle), path


def _check_file(
    files: Files, name: str, listed: Origin, hint: str, *, is_command: bool = False
) -> Diagnostic | None:
    data = files.by_name[name]
    try:
        # The copy that boots lies in a folder that has a name.
        read_skill(read_page(data), PurePosixPath("copy", name), is_command=is_command)
    except ValueError as error:
        path = nearby(files.root / name) if files.root else ""
        file = SourceFile(listed.layer, files.label + name, decode(data, "replace"), path)
        message = f"this {'command' if is_command else 'skill'} cannot load: {error}"
        return Diagnostic("INVALID_SKILL", message, Origin(file, 1, 1), hint)
    return None
