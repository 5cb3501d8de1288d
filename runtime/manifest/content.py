"""The one rule that chooses and normalises a bundle's files, and their digest."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ..errors import TackroomError
from ..values import sha256

_UNPORTABLE = re.compile(r"[\x00-\x1f\\\ud800-\udfff]|^\w:")
_CACHES = frozenset({"__pycache__", "node_modules", "__snapshots__"})
_OUTPUT_FOLDERS = frozenset({"build", "dist", "pins", "venv"})
_OUTPUT_SUFFIXES = (".pyc", ".pyo", ".egg-info", ".whl", ".tar.zst", "tackroom.lock", "~", "\r")


class Content:
    """Files by relative path. `root` is a folder that holds them, if one does.

    If `root` is a copy, `source` is the folder that people edit, which tracebacks name.
    """

    def __init__(
        self, files: Mapping[str, bytes], root: Path | None = None, *, source: Path | None = None
    ) -> None:
        self.files = dict(sorted(files.items()))
        self.root, self.source = root, source or root

    @classmethod
    def read(cls, root: Path) -> "Content":
        return cls(dict(read_files(root, root)), root)

    @cached_property
    def listing(self) -> str:
        """One line for each file, as `sha256sum` prints it."""
        return "".join(
            f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in self.files.items()
        )

    @cached_property
    def digest(self) -> str:
        return sha256(self.listing.encode(errors="surrogateescape"))

    def differing_files(self, other: Mapping[str, bytes]) -> list[str]:
        """The names, in order, that only one side has or that have other bytes."""
        names = sorted(self.files.keys() | other.keys())
        return [name for name in names if self.files.get(name) != other.get(name)]


def is_shipped(relative: str) -> bool:
    """Say whether a file counts as content: dot-files, caches and build output do not."""
    parts = relative.split("/")
    if len(parts) > 1 and parts[0] in _OUTPUT_FOLDERS:
        return False
    return not any(
        part.startswith(".") or part in _CACHES or part.endswith(_OUTPUT_SUFFIXES) for part in parts
    )


def is_portable(name: str) -> bool:
    """Say whether a name is UTF-8, with no control character and no backslash."""
    return _UNPORTABLE.search(name) is None


def normalise(data: bytes) -> bytes:
    """Give UTF-8 text LF line ends, and leave all else alone."""
    if b"\r\n" not in data or b"\0" in data:
        return data
    try:
        data.decode()
    except UnicodeDecodeError:
        return data
    while b"\r\n" in data:  # Until stable, so that a stored copy has the same digest.
        data = data.replace(b"\r\n", b"\n")
    return data


def read_files(root: Path, start: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the content at or below `start`, named relative to `root`."""
    name = "" if start == root else start.relative_to(root).as_posix()
    yield from _walk(os.path.realpath(root), str(start), name, start.is_symlink())


def _walk(root: str, path: str, name: str, link: bool) -> Iterator[tuple[str, bytes]]:
    folder = os.path.isdir(path)
    if name and not is_shipped(name + "/" if folder else name):
        return
    if not is_portable(name):
        raise TackroomError("UNSAFE_PATH", f"the name {name!a} is not portable", "rename the file")
    if link and name:
        _check_link(root, path, name)
    if folder:
        with os.scandir(path) as entries:
            children = [(entry.name, entry.is_symlink()) for entry in entries]
        for child, is_link in children:
            below = f"{name}/{child}" if name else child
            yield from _walk(root, os.path.join(path, child), below, is_link)
    elif os.path.isfile(path):
        with open(path, "rb") as file:
            yield name, normalise(file.read())


def _check_link(root: str, path: str, name: str) -> None:
    target = Path(os.path.realpath(path))
    inside = target.is_relative_to(root) and target.is_file()
    if not inside or not is_shipped(target.relative_to(root).as_posix()):
        raise TackroomError(
            "UNSAFE_PATH",
            f"{name} is a link, but not to a file that ships with it",
            "replace the link with a copy, or remove it",
        )
