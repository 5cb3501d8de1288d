"""What the pages share. Each is one file that loads nothing, and shows every value as text."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from tackroom.runtime.values import FieldPath, JsonObject, printable

from ...model.values import MISSING
from ...passes.rows import Row, leaves


def render(page: str, title: str, data: JsonObject, scripts: Sequence[str]) -> str:
    """Put `PAGE.html` in the frame, with the shared style and script, its own, and the data."""
    look = (resources.files("tackroom.runtime") / "kit" / "look.css").read_text(encoding="utf-8")
    style = look + _read("common.css") + _read(f"{page}.css")
    script = "".join(_read(f"{name}.js") for name in ("common", *scripts))
    title = printable(title)
    return Template(_read("frame.html")).substitute(
        body=Template(_read(f"{page}.html")).substitute(title=html.escape(title)),
        title=html.escape(title),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        script=script,
        data=json.dumps(_escaped(data)).replace("<", "\\u003c"),
    )


def deleted_fields(row: Row) -> list[FieldPath]:
    """The fields that some layer wrote, and that the row no longer has."""
    edits = [edit for edit in row.edits if edit.op != "default"]
    ever = [path for edit in edits for path, _, _ in leaves(edit.value, edit.path, edit.origin)]
    return [path for path in ever if len(path) > 1 and row.get(path)[0] is MISSING]


def _escaped(value: Any) -> Any:
    """Spell out the characters that could hide or reorder text."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    return value


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
