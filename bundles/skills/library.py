"""Finds skills on disk, and reads them."""

import logging
import os
import stat
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.kit.skill_files import (
    MAX_BYTES,
    MAX_DEPTH,
    SKILL_FILE,
    Skill,
    read_page,
    read_skill,
    slug,
)

from .sets import SkillSet

log = logging.getLogger("tackroom")

Shelf = Path | SkillSet  # A folder to search, or files that are listed.


class Entry(NamedTuple):
    """A skill and its place. `owner` is the set that lists it, if one does."""

    skill: Skill
    path: Path
    owner: SkillSet | None = None
    is_command: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.owner.name}:{self.skill.name}" if self.owner else self.skill.name

    def read_again(self) -> "Entry":
        """Raises `OSError` or `ValueError`."""
        skill = _read(self.path, is_command=self.is_command)
        return self._replace(skill=skill._replace(name=self.skill.name))


class Scan(NamedTuple):
    """Skills by name. It is not `complete` if some folder or file could not be read."""

    skills: Mapping[str, Entry]
    complete: bool

    def find(self, name: str) -> Entry | None:
        """A set's skills call each other `SET:NAME`, even where the short name would do."""
        by_full_name = (each for each in self.skills.values() if each.full_name == name)
        return self.skills.get(name) or next(by_full_name, None)


class Library:
    """Scans folders. It reads a file again only once that has changed, and warns of it once."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[tuple[int, ...], Skill | None]] = {}
        self._warned: set[str] = set()

    def scan(self, shelves: Iterable[Shelf], locked: Container[Shelf]) -> Scan:
        """The first shelf that has a name wins, but sets that share one all keep theirs.

        `locked` are the shelves in the lock. This blocks.
        """
        faults: list[OSError] = []
        found = [(shelf, each) for shelf in shelves for each in self._entries(shelf, faults)]
        in_sets = Counter(each.skill.name for _, each in found if each.owner)
        skills: dict[str, Entry] = {}
        unlocked: set[str] = set()
        for shelf, entry in found:
            name = entry.full_name if in_sets[entry.skill.name] > 1 else entry.skill.name
            first = skills.setdefault(name, entry)
            if first is entry and shelf not in locked:
                unlocked.add(name)
            elif first.skill != entry.skill and shelf in locked and name in unlocked:
                self._warn(
                    f"the skill {name!r} in {first.path} takes the place of"
                    f" the locked one in {entry.path}; rename it, or set project_roots to []"
                )
            elif first.skill != entry.skill and entry.owner:
                skills[entry.full_name] = entry
        for fault in faults:
            self._warn(f"cannot read skills from {fault.filename}: {fault.strerror}")
        return Scan(dict(sorted(skills.items())), not faults)

    def _entries(self, shelf: Shelf, faults: list[OSError]) -> Iterator[Entry]:
        if isinstance(shelf, Path):
            for path in _candidates(shelf, faults, set()):
                if skill := self._load(path, faults):
                    yield Entry(skill, path)
            return
        names: set[str] = set()
        for file in (*shelf.skills, *shelf.commands):
            path, is_command = shelf.root / file, file in shelf.commands
            if skill := self._load(path, faults, is_command=is_command):
                if file == SKILL_FILE and skill.name == slug(shelf.root.name):
                    skill = skill._replace(name=slug(shelf.name))  # That folder's name is a digest.
                if skill.name in names:  # Its path tells it from the first.
                    place = file.removesuffix(SKILL_FILE).removesuffix(".md")
                    skill = skill._replace(name=slug(place))
                names.add(skill.name)
                yield Entry(skill, path, shelf, is_command)

    def _load(self, path: Path, faults: list[OSError], *, is_command: bool = False) -> Skill | None:
        try:
            status = path.stat()
            version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if path not in self._read or self._read[path][0] != version:
                self._read[path] = version, _read(path, is_command=is_command)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            faults.append(error)
            return None
        except ValueError as error:
            self._read[path] = version, None
            self._warn(f"the skill in {path} is left out: {error}")
        return self._read[path][1]

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def _candidates(
    folder: Path, faults: list[OSError], seen: set[str], depth: int = 0
) -> Iterator[Path]:
    """A root's own Markdown files, and each `SKILL.md` below it that lies in no other skill."""
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        faults.append(error)
        return
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for name in names:
        if name.startswith(".") or name.lower() in ("readme.md", "node_modules"):
            continue
        if name.endswith(".md") and not depth:
            yield folder / name
        elif os.path.lexists(folder / name / SKILL_FILE):
            yield folder / name / SKILL_FILE
        elif depth + 1 < MAX_DEPTH:
            yield from _candidates(folder / name, faults, seen, depth + 1)


def _read(path: Path, *, is_command: bool) -> Skill:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
        raise ValueError("it must be a regular file of at most 1 MiB")
    return read_skill(read_page(path.read_bytes(), _parse), path, is_command=is_command)


def _parse(text: str) -> object:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
