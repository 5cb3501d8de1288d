"""The one rule that chooses and normalises a bundle's files, and their digest."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ..errors import TackroomError
from ..values import sha256

_UNPORTABLE = re.compile(r"[\x00-\x1f\\\ud800-\udfff]|^\w:")
_CACHES = frozenset({"__pycache__", "node_modules", "__snapshots__"})
_OUTPUT_FOLDERS = frozenset({"build", "dist", "pins", "venv"})
_OUTPUT_SUFFIXES = (".pyc", ".pyo", ".egg-info", ".whl", ".tar.zst", "tackroom.lock", "~", "\r")
_OWN_FILES = frozenset({"bundle.yml", "bundle.yaml", "profile.yml", "profile.yaml"})
# Where other agents keep what is read. What else starts with a dot may be private, and stays out.
_SETUP_PLACES = re.compile(
    r"\.mcp\.json$|\.claude-plugin/|(dist|build)/|skills/\.(curated|experimental|system)/"
    r"|\.(claude|agents)/($|(skills|commands|agents)/)"
)
_AGENTS_FOLDERS = (".claude", ".agents")
# What another agent would act on, though it stays out. The last is a plugin or project further in.
_UNREAD_PARTS = re.compile(
    r"\.claude/(settings\.json$|CLAUDE\.md$|(hooks|rules|output-styles)/)"
    r"|([^./][^/]*/)+(\.mcp\.json$|\.claude-plugin/)"
)

Rule = Callable[[str], bool]  # Whether a file counts as content, or a folder, named with a slash.


class Content:
    """Files by relative path. `root` is a folder that holds them, if one does.

    If `root` is a copy, `source` is the folder that people edit, which tracebacks name.
    Of another agent's set-up, `left_out` are the links that lead to nothing in it, and `unread`
    are the parts that the rule passed over, such as `.claude/settings.json`.
    """

    def __init__(
        self,
        files: Mapping[str, bytes],
        root: Path | None = None,
        *,
        source: Path | None = None,
        left_out: Sequence[str] = (),
        unread: Sequence[str] = (),
    ) -> None:
        self.files = dict(sorted(files.items()))
        self.root, self.source = root, source or root
        self.left_out, self.unread = left_out, unread

    @classmethod
    def read(cls, root: Path) -> "Content":
        own = [name for name in _OWN_FILES if os.path.lexists(root / name)]
        counts = rule_for(own, os.path.abspath(root))
        if counts is is_of_setup:  # It may be `.claude` under another name.
            counts = rule_for(own, os.path.realpath(root))
        walk = _Walk(root) if own else _SetupWalk(root, counts)
        files = dict(walk.below(root))
        unread = unread_parts(walk.passed_over, counts)
        return cls(files, root, left_out=sorted(walk.left_out), unread=unread)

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


def is_of_setup(relative: str) -> bool:
    """Like `is_shipped`, for a set-up that was written for another agent."""
    found = _SETUP_PLACES.match(relative)
    return is_shipped(f"setup/{relative[found.end() :]}" if found else relative)


def is_of_agents_folder(relative: str) -> bool:
    """Like `is_of_setup`, from inside `.claude` or `.agents`, where the rest is private."""
    return is_of_setup(f".claude/{relative}")


def rule_for(names: Iterable[str], folder: str = "") -> Rule:
    """The rule for a folder with these files. A copy of those that it chooses loses none."""
    if not _OWN_FILES.isdisjoint(names):
        return is_shipped
    return is_of_agents_folder if Path(folder).name in _AGENTS_FOLDERS else is_of_setup


def unread_parts(names: Iterable[str], counts: Rule) -> list[str]:
    """The parts of a set-up that a rule passes over, and that its author would miss."""
    above = ".claude/" if counts is is_of_agents_folder else ""
    found = (_UNREAD_PARTS.match(above + name) for name in names if counts is not is_shipped)
    return sorted({part[0].removeprefix(above).rstrip("/") for part in found if part})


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
    return _Walk(root).below(start)


class _Walk:
    """Reads a folder of tackroom's own kinds, in which a link must lead to one of its files."""

    def __init__(self, root: Path, counts: Rule = is_shipped) -> None:
        self._root, self._real, self._counts = root, os.path.realpath(root), counts
        self.left_out: list[str] = []
        self.passed_over: list[str] = []

    def below(self, start: Path) -> Iterator[tuple[str, bytes]]:
        name = "" if start == self._root else start.relative_to(self._root).as_posix()
        return self._walk(str(start), name, start.is_symlink())

    def _walk(self, path: str, name: str, link: bool) -> Iterator[tuple[str, bytes]]:
        folder = os.path.isdir(path)
        entry = f"{name}/" if folder else name
        if name and not self._counts(entry):
            self.passed_over.append(entry)
            return
        if not is_portable(name):
            message = f"the name {name!a} is not portable"
            raise TackroomError("UNSAFE_PATH", message, "rename the file")
        if link and name and not self._follows(path, name):
            return
        if folder:
            with os.scandir(path) as entries:
                children = [(entry.name, entry.is_symlink()) for entry in entries]
            for child, is_link in children:
                below = f"{name}/{child}" if name else child
                yield from self._walk(os.path.join(path, child), below, is_link)
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                yield name, normalise(file.read())

    def _follows(self, path: str, name: str) -> bool:
        if not os.path.isfile(path) or not self._leads_to_content(path):
            raise TackroomError(
                "UNSAFE_PATH",
                f"{name} is a link, but not to a file that ships with it",
                "replace the link with a copy, or remove it",
            )
        return True

    def _leads_to_content(self, path: str) -> bool:
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self._real) or not os.path.exists(target):
            return False
        name = target.relative_to(self._real).as_posix()
        return self._counts(name + "/" if target.is_dir() else name)


class _SetupWalk(_Walk):
    """Reads another agent's set-up. A link may lead to a folder, and a bad one is left out."""

    def _follows(self, path: str, name: str) -> bool:
        parent = os.path.realpath(os.path.dirname(path))
        is_behind_link = Path(parent, os.path.basename(path)) != Path(self._real, name)
        may_loop = os.path.isdir(path) and (
            is_behind_link or Path(parent).is_relative_to(os.path.realpath(path))
        )
        if may_loop or not self._leads_to_content(path):
            self.left_out.append(name)
            return False
        return True
