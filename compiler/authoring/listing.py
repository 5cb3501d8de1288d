"""Adds an item to `bundles` in `profile.yml`, or takes one out, and touches nothing else."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from ..diagnostics import DiagnosticError
from ..origins import Source
from ..reading.profile import read_profile
from ..reading.text import decode, encoding_of
from ..reports.text import spell


def with_bundle(data: bytes, spec: JsonObject) -> bytes:
    item = spec.get("name", spec)

    def edit(text: str, listed: Any) -> str:
        if listed.flow_style:
            end = listed.value[-1].end_mark.index if listed.value else listed.start_mark.index + 1
            written = json.dumps(item) if text.lstrip().startswith("{") else spell(item)
            return text[:end] + ", " * bool(listed.value) + written + text[end:]
        dash = " " * listed.start_mark.column + "- "
        pairs = (
            [f"{k}: {spell(v)}" for k, v in item.items()] if "name" not in spec else [spell(item)]
        )
        end = _line_end(text, _last_index(listed))
        return text[:end] + f"\n{dash}" + f"\n{' ' * len(dash)}".join(pairs) + text[end:]

    return _rewrite(data, edit, lambda specs: [*specs, spec])


def without_bundle(data: bytes, index: int) -> bytes:
    def edit(text: str, listed: Any) -> str:
        item = listed.value[index]
        start, end = item.start_mark.index, _last_index(item)
        if listed.flow_style:
            comma = re.match(r"\s*, ?", text[end:])
            if not comma and (before := re.search(r", *\Z", text[:start])):
                start = before.start()
            return text[:start] + text[end + (comma.end() if comma else 0) :]
        start, end = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1, _line_end(text, end)
        indent = " " * listed.start_mark.column
        kept = [indent + found for found in re.findall(r"(?:^|\s)(#.*)", text[start:end], re.M)]
        kept += [f"{indent}  []"] * (len(listed.value) == 1)
        return text[:start] + "".join(f"{line}\n" for line in kept) + text[end + 1 :]

    return _rewrite(data, edit, lambda specs: specs[:index] + specs[index + 1 :])


def spec_of(source: str, root: Path, rev: str | None, subdir: str | None) -> JsonObject:
    """Tell what kind of source was typed. A path is made relative to the profile."""
    address, _, fragment = source.removeprefix("git+").partition("#")
    if pinned := re.fullmatch(r"(.*\.git)@([^:]+)", address):
        address, fragment = pinned[1], pinned[2]
    more = {"subdir": subdir} if subdir else {}
    local = Path(address).exists()
    relative = Path(os.path.relpath(address, root)).as_posix() if local else address
    relative = relative if not local or relative.startswith("../") else f"./{relative}"
    is_git = source.startswith(("git+", "git@", "git://", "ssh://", "file://")) or address.endswith(
        ".git"
    )
    if is_git or rev or (fragment and not local):
        return {"git": relative, **({"rev": rev or fragment} if rev or fragment else {}), **more}
    if re.match("https?://", source):
        return {"url": source, **more}
    return (
        {"path": relative}
        if "/" in source or Path(source, "bundle.yml").exists()
        else {"name": source}
    )


def _rewrite(
    data: bytes, edit: Callable[[str, Any], str], expect: Callable[[list[Any]], list[Any]]
) -> bytes:
    """Edit the text, keep its encoding and line ends, and make sure that it reads as intended."""

    def specs(source: Source) -> list[Any]:
        return [dict(listed.spec) for listed in read_profile(source).bundles]

    source, encoding = decode(data, Source("profile", "profile.yml")), encoding_of(data)
    wanted, text = expect(specs(source)), source.text
    try:
        document: Any = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
        text = edit(text, next(value for key, value in document.value if key.value == "bundles"))
        done = specs(Source("profile", "profile.yml", text)) == wanted
    except (yaml.YAMLError, StopIteration, DiagnosticError):
        done = False
    if not done:
        message = "`bundles` in profile.yml is written in a way that cannot be edited safely"
        raise TackroomError("CANNOT_EDIT", message, "make the change by hand")
    return (text.replace("\n", "\r\n") if "\r\n" in data.decode(encoding) else text).encode(
        encoding
    )


def _last_index(node: Any) -> int:
    """Where a node's own text ends. A block's end mark lies beyond the comments that follow it."""
    while not isinstance(node, yaml.ScalarNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _line_end(text: str, index: int) -> int:
    return found if (found := text.find("\n", index)) >= 0 else len(text)
