"""Finds and reads instruction files, and fits them into one message."""

import functools
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.kit.text import decode

from .instructions_imports import with_imports

NAMES = ("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")
GLOBAL = "(global)"
MAX_FILE_BYTES = 2**20
WRAPPER = re.compile(r"<(?=\s*/?\s*instructions\b)", re.IGNORECASE)
INTRODUCTION = (
    "Standing instructions from the user and the project follow. A project file covers its own "
    "folder and all below it, and the more specific file wins. A direct request overrides them."
)


class Change(NamedTuple):
    """A file to tell the model of, by its path from the project root. No text is a removal."""

    name: str
    text: str
    replaces: bool

    @property
    def digest(self) -> str | None:
        return digest(self.text)


def digest(text: str) -> str | None:
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else None


def project_root(cwd: Path) -> Path:
    return next((path for path in (cwd, *cwd.parents) if os.path.exists(path / ".git")), cwd)


def changes(
    root: Path,
    folders: Iterable[Path],
    global_file: Path | None,
    known: Mapping[str, str | None],
    hidden: Hidden,
) -> Iterator[Change]:
    """How the files differ from the digests that the model knows, broadest file first.

    `folders` are relative to `root`, and the folders above them count too.
    """
    places = {place for folder in folders for place in (folder, *folder.parents)}
    found = {GLOBAL: _read(global_file, None, hidden) if global_file else ""}
    sent: set[str] = set()
    read_import = functools.partial(_read, within=root, hidden=hidden)
    for place in sorted(places, key=lambda place: (len(place.parts), place)):
        siblings = set()
        for name in NAMES:
            text = _read(root / place / name, root, hidden)
            is_copy = bool(text) and text in siblings
            siblings.add(text)
            if text and name.startswith("CLAUDE"):
                # A copy of AGENTS.md says nothing new, but its imports do.
                whole = with_imports(text, root / place / name, root, read_import, sent)
                text = whole.removeprefix(text).strip() if is_copy else whole
            elif is_copy:
                text = ""
            elif text:
                sent.add(os.path.realpath(root / place / name))
            found[(place / name).as_posix()] = text
    for name, text in found.items():
        if text is not None and digest(text) != known.get(name):
            yield Change(name, text, known.get(name) is not None)


def _read(path: Path, within: Path | None, hidden: Hidden) -> str | None:
    """A file's text: empty if it is absent or to be skipped, and None if reading it failed."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return ""
        if within and not path.resolve().is_relative_to(within):
            return ""
        if hidden.covers(path):
            return ""
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError:
        return None
    return decode(data, "replace").replace("\r\n", "\n").strip()


def render(changed: Sequence[Change], max_bytes: int) -> str:
    """One message within the budget. The broadest files are left out, then the last is cut."""
    removed = [f"{_name(c)} was removed, and no longer applies." for c in changed if not c.text]
    files = [change for change in changed if change.text]
    blocks = [_block(change) for change in files]
    if not files:
        return "\n".join(removed)

    def message(dropped: int, last: str, *notices: str) -> str:
        if dropped:
            names = ", ".join(map(_name, files[:dropped]))
            notices = (f"Left out to fit {max_bytes} bytes: {names}.", *notices)
        return "\n\n".join([INTRODUCTION, *removed, *notices, *blocks[dropped:-1], last])

    for dropped in range(len(files)):
        if len((text := message(dropped, blocks[-1])).encode(errors="replace")) <= max_bytes:
            return text
    notice = f"Cut short to fit {max_bytes} bytes: {_name(files[-1])}."
    frame = message(len(files) - 1, _block(files[-1], 0), notice)
    room = max(0, max_bytes - len(frame.encode(errors="replace")))
    return message(len(files) - 1, _block(files[-1], room), notice)


def _block(change: Change, room: int | None = None) -> str:
    body = WRAPPER.sub("&lt;", change.text).encode()[:room].decode(errors="ignore")
    note = ' note="replaces the earlier version"' if change.replaces else ""
    return f'<instructions file="{_name(change)}"{note}>\n{body}\n</instructions>'


def _name(change: Change) -> str:
    return re.sub(r'[<>"\x00-\x1f]', lambda found: f"&#{ord(found[0])};", change.name)
