"""Finds the files that a layer's `!path` values name."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Rule, is_shipped, read_files, rule_for

from ..model.diagnostics import Diagnostic, diagnostics_of
from ..model.layers import Layer
from ..model.lock import INHERITED_FILES
from ..model.origins import Origin
from ..reading.text import nearby


class PlacedLayer(NamedTuple):
    """A layer whose `!path` values are as the lock writes them.

    `paths` are those values, and `files` what they name, unless a bundle holds it.
    """

    layer: Layer
    diagnostics: Sequence[Diagnostic]
    files: Mapping[str, bytes]
    paths: set[str]


def place(layer: Layer, beside: Path | Mapping[str, bytes], prefix: str) -> PlacedLayer:
    """`prefix` goes before each path: `BUNDLE:`, `@WHERE/`, or nothing for the profile's own."""
    diagnostics, paths = list(layer.diagnostics), set()
    files: dict[str, bytes] = {}
    for reference, origin in layer.paths:
        try:
            relative = _relative(
                reference["$path"], is_shipped if isinstance(beside, Path) else rule_for(beside)
            )
            reference["$path"] = name = posixpath.normpath(prefix + relative)
            found = _files_at(relative, beside)
        except TackroomError as error:
            diagnostics += diagnostics_of(error, origin)
        except OSError as error:
            diagnostics.append(unreadable(error, origin))
        else:
            if isinstance(beside, Path):
                files |= {prefix + key: data for key, data in found.items()}
            if ":" not in prefix:
                paths.add(name)
    return PlacedLayer(layer, diagnostics, files, paths)


def unreadable(error: OSError, origin: Origin | None) -> Diagnostic:
    message = f"cannot read {error.filename}: {error.strerror}"
    return Diagnostic("UNREADABLE", message, origin, "check the path")


def _relative(written: str, counts: Rule) -> str:
    relative = posixpath.normpath(written.replace("\\", "/"))
    if relative.split("/")[0] == ".." or ":" in relative or relative.startswith("@"):
        hint = "move the file beside this one, with a name free of `:` and a leading `@`"
        raise TackroomError("UNSAFE_PATH", f"{written} cannot ship with this layer", hint)
    if relative != "." and not counts(relative):
        message = f"{written} is a dot-file, a cache or build output, and those never ship"
        raise TackroomError("UNSAFE_PATH", message, "rename it, or use `!cwd` or `!home`")
    return relative


def _files_at(relative: str, beside: Path | Mapping[str, bytes]) -> dict[str, bytes]:
    if isinstance(beside, Path):
        found = _read_beside(beside, relative)
    else:
        found = {name: data for name, data in beside.items() if _is_within(name, relative)}
    if not found:
        hint = "the path is relative to this file; dot-files and build output never count"
        raise TackroomError("MISSING_FILE", f"{relative} holds no file", hint)
    return found


def _is_within(name: str, relative: str) -> bool:
    return relative in (".", name) or name.startswith(f"{relative}/")


def _read_beside(folder: Path, relative: str) -> dict[str, bytes]:
    is_inside = (folder / relative).parent.resolve().is_relative_to(folder.resolve())
    if not is_inside and relative != ".":
        message = f"{relative} lies behind a link out of {nearby(folder)}"
        raise TackroomError("UNSAFE_PATH", message, "replace the link with a copy")
    found = dict(read_files(folder, folder / relative))
    if name := next((name for name in found if name.startswith(INHERITED_FILES)), None):
        message = f"{name} would take the place of an ancestor's file"
        raise TackroomError("UNSAFE_PATH", message, "rename it")
    return found
