"""Adds, changes or removes an item of `bundles` in `profile.yml`, and touches nothing else."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import encoding_of

from ..model.diagnostics import DiagnosticError
from ..model.origins import SourceFile
from ..model.source_kinds import Named, Wanted
from ..model.sources import Remote
from ..reading.profile import read_profile
from ..reading.text import decode
from ..reports.text import spell


def with_bundle(data: bytes, wanted: Wanted) -> bytes:
    item = wanted.name if isinstance(wanted, Named) else wanted.to_json()

    def edit(text: str, listed: Any) -> str:
        if listed is None:  # A profile that extends another need not have the key.
            return f"{text.rstrip()}\nbundles: [{spell(item)}]\n"
        if listed.flow_style:
            written = json.dumps(item) if text.lstrip().startswith("{") else spell(item)
            if not listed.value:
                end = listed.start_mark.index + 1
                return text[:end] + written + text[end:]
            end = listed.value[-1].end_mark.index
            return f"{text[:end]}, {written}{text[end:]}"
        dash = " " * listed.start_mark.column + "- "
        if isinstance(item, str):
            lines = [spell(item)]
        else:
            lines = [f"{key}: {spell(value)}" for key, value in item.items()]
        end = _line_end(text, _last_index(listed))
        return text[:end] + f"\n{dash}" + f"\n{' ' * len(dash)}".join(lines) + text[end:]

    return _rewrite(data, edit, lambda listed: [*listed, wanted])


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
        if len(listed.value) == 1:
            kept.append(f"{indent}  []")
        return text[:start] + "".join(f"{line}\n" for line in kept) + text[end + 1 :]

    return _rewrite(data, edit, lambda listed: listed[:index] + listed[index + 1 :])


def with_version(data: bytes, index: int, moved: Remote) -> bytes:
    """Give an item the `version` or the `rev` of `moved`, in the place of the one that it has."""
    key, value = ("version", moved.range) if moved.range else ("rev", moved.tag)

    def edit(text: str, listed: Any) -> str:
        item, is_json = listed.value[index], text.lstrip().startswith("{")
        name = json.dumps(key) if is_json else key
        pair = f"{name}: {json.dumps(value) if is_json or moved.range else spell(value)}"
        for old_key, old_value in item.value:
            if old_key.value in ("version", "rev"):
                return text[: old_key.start_mark.index] + pair + text[old_value.end_mark.index :]
        end = item.value[-1][1].end_mark.index
        if item.flow_style:
            return f"{text[:end]}, {pair}{text[end:]}"
        end = _line_end(text, end)
        return f"{text[:end]}\n{' ' * item.start_mark.column}{pair}{text[end:]}"

    return _rewrite(data, edit, lambda listed: [*listed[:index], moved, *listed[index + 1 :]])


def _rewrite(
    data: bytes, edit: Callable[[str, Any], str], expect: Callable[[list[Any]], list[Any]]
) -> bytes:
    """Edit the text, keep its encoding and line ends, and make sure that it reads as intended."""

    def listed_in(source: SourceFile) -> list[Wanted]:
        return [listed.wanted for listed in read_profile(source).bundles]

    source = decode(data, SourceFile("profile", "profile.yml"))
    expected, text = expect(listed_in(source)), source.text
    try:
        document: Any = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
        text = edit(text, {key.value: value for key, value in document.value}.get("bundles"))
        is_right = listed_in(SourceFile("profile", "profile.yml", text)) == expected
    except (yaml.YAMLError, AttributeError, DiagnosticError):
        is_right = False
    if not is_right:
        message = "`bundles` in profile.yml is written in a way that cannot be edited safely"
        raise TackroomError("CANNOT_EDIT", message, "make the change by hand")
    encoding = encoding_of(data)
    before = data.decode(encoding)
    if "\r\n" in before:
        text = text.replace("\n", "\r\n")
    mark = "\ufeff" if before.startswith("\ufeff") else ""
    return (mark + text).encode(encoding)


def _last_index(node: Any) -> int:
    """Where a node's own text ends. A block's end mark lies beyond the comments that follow it."""
    while not isinstance(node, yaml.ScalarNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _line_end(text: str, index: int) -> int:
    found = text.find("\n", index)
    return found if found >= 0 else len(text)
