"""Finds skills on disk, and reads them."""

import logging
import os
import re
import stat
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.kit.text import decode

log = logging.getLogger("tackroom")

MAX_FILE_BYTES = 2**20
NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
FRONT_MATTER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Skill(NamedTuple):
    name: str
    description: str
    for_model: bool
    for_user: bool
    body: str
    path: Path


class Scan(NamedTuple):
    """Skills by name. It is not `complete` if some folder or file could not be read."""

    skills: Mapping[str, Skill]
    complete: bool


class Library:
    """Scans folders. It reads a file again only once that has changed, and warns of it once."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[tuple[int, ...], Skill | None]] = {}
        self._warned: set[str] = set()

    def scan(self, roots: Iterable[Path], locked: Container[Path]) -> Scan:
        """The first root that has a name wins. `locked` are the roots in the lock. This blocks."""
        skills: dict[str, Skill] = {}
        unlocked: set[str] = set()
        faults: list[OSError] = []
        for root in roots:
            for path in _candidates(root, faults):
                try:
                    skill = self._load(path)
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    faults.append(error)
                    continue
                if skill and skill.name not in skills:
                    skills[skill.name] = skill
                    if root not in locked:
                        unlocked.add(skill.name)
                elif skill and root in locked and skill.name in unlocked:
                    self._warn(
                        f"the skill {skill.name!r} in {skills[skill.name].path} takes the place of"
                        f" the locked one in {path}; rename it, or set project_roots to []"
                    )
        for fault in faults:
            self._warn(f"cannot read skills from {fault.filename}: {fault.strerror}")
        return Scan(dict(sorted(skills.items())), not faults)

    def _load(self, path: Path) -> Skill | None:
        status = path.stat()
        version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path not in self._read or self._read[path][0] != version:
            try:
                self._read[path] = version, read_skill(path)
            except ValueError as error:
                self._read[path] = version, None
                self._warn(f"the skill in {path} is left out: {error}")
        return self._read[path][1]

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def _candidates(root: Path, faults: list[OSError]) -> list[Path]:
    try:
        names = sorted(os.listdir(root))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        faults.append(error)
        return []
    return [
        root / name if name.endswith(".md") else root / name / "SKILL.md"
        for name in names
        if not name.startswith(".") and name.lower() != "readme.md"
    ]


def read_skill(path: Path) -> Skill:
    """Read one file. Raises `OSError`, or a `ValueError` that says what is wrong with it."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
        raise ValueError("it must be a regular file of at most 1 MiB")
    text = decode(path.read_bytes(), "replace").replace("\r\n", "\n").lstrip()
    if not (found := FRONT_MATTER.match(text)):
        raise ValueError("it must start with front matter between two lines of `---`")
    fields = _parse(found[1])
    name, description = fields.get("name"), fields.get("description")
    if not isinstance(name, str) or not NAME.fullmatch(name) or len(name) > 64:
        raise ValueError("it needs a `name` in kebab-case, of at most 64 characters")
    if not isinstance(description, str) or not description.strip():
        raise ValueError("it needs a `description`, as text")
    return Skill(
        name=name,
        description=" ".join(description.split()),
        for_model=not _flag(fields, "disable-model-invocation", "false"),
        for_user=_flag(fields, "user-invocable", "true"),
        body=text[found.end() :].strip(),
        path=path,
    )


def _parse(front_matter: str) -> Mapping[str, object]:
    import yaml

    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)  # Every scalar stays text.
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "put quotes around a value that holds `: `"
        raise ValueError(f"line {line} is not YAML ({error.problem}); {hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("its front matter is not YAML") from None
    return fields if isinstance(fields, dict) else {}


def _flag(fields: Mapping[str, object], key: str, default: str) -> bool:
    value = fields.get(key, default)
    if not isinstance(value, str) or value.lower() not in ("true", "false"):
        raise ValueError(f"`{key}` must be true or false")
    return value.lower() == "true"
