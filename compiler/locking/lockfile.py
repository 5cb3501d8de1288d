"""`tackroom.lock` as a file: laid out for review, and read however a checkout left it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import decode
from tackroom.runtime.manifest.model import Manifest

from ..model.lock import Lock
from ..model.memo import NO_MEMO, Memo
from ..reading.text import nearby
from .document import lock_of

_WIDTH = 120
_SCALAR_WIDTH = 12  # Every scalar counts alike, so that a new value keeps the layout.
_encode = json.JSONEncoder(ensure_ascii=False).encode
_Render = Callable[[Any, str, int], str]


def as_text(data: bytes) -> str:
    """A lock reads the same after a checkout or an editor changed its line ends."""
    return decode(data, "replace").replace("\r\n", "\n")


def parse_lock(data: bytes, name: str = "the lock") -> Lock:
    """Raises `TackroomError` for one that was edited, or that a newer release wrote."""
    return lock_of(Manifest.parse(as_text(data), name), name)


def read_lock(path: Path) -> Lock:
    if not path.is_file():
        raise TackroomError("NO_LOCK", f"there is no {nearby(path)}", "run `tackroom lock`")
    return parse_lock(path.read_bytes(), nearby(path))


def lock_text(lock: Lock, memo: Memo = NO_MEMO) -> str:
    """Indented JSON, in which whatever fits on a line keeps to one, so that diffs stay short.

    With a `memo`, the rows and plugins that several locks share are laid out once.
    """

    def render_part(value: Any, indent: str, room: int) -> str:
        if memo is NO_MEMO:
            return _render(value, indent, room)
        return memo.get(("text", _encode(value), room), lambda: _render(value, indent, room))

    def render_section(value: Any, indent: str, room: int) -> str:
        return _render(value, indent, room, render_part)

    return _render(lock.manifest.document, "", -1, render_section) + "\n"


def _render(value: Any, indent: str, room: int, render_item: _Render | None = None) -> str:
    if not value or not isinstance(value, dict | list):
        return _encode(value)
    if len(value) < 20 and _room_after(value, room) >= 0:
        return _encode(value)
    inner, render = indent + "  ", render_item or _render
    if isinstance(value, list):
        lines = [inner + render(item, inner, _WIDTH - len(inner)) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    lines = []
    for key, item in value.items():
        head = f"{inner}{_encode(key)}: "
        room = 0 if key == "config" else _WIDTH - len(head)  # A config has a line for each key.
        lines.append(head + render(item, inner, room))
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _room_after(value: Any, room: int) -> int:
    """Roughly the room that is left on a line after a value. It stops counting below zero."""
    if isinstance(value, dict):
        for key, item in value.items():
            if room >= 0:
                room = _room_after(item, room - len(key) - 4)
    elif isinstance(value, list):
        for item in value:
            if room >= 0:
                room = _room_after(item, room)
    else:
        room -= _SCALAR_WIDTH
    return room
