"""Follows the `@path` references of a CLAUDE.md file."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

MAX_DEPTH = 5
MAX_FILES = 50
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_REFERENCE = re.compile(r"(?<!\S)@([^\s\0]*[\w-])")


def with_imports(
    text: str, path: Path, root: Path, read: Callable[[Path], str | None], seen: set[str]
) -> str:
    """The text, and then each file that it names, once. One that is not read gets a note.

    `seen` are the real paths of the files that the model gets already. It grows.
    """
    seen.add(os.path.realpath(path))

    def imports(text: str, folder: Path, depth: int) -> Iterator[str]:
        for written in dict.fromkeys(_REFERENCE.findall(_CODE.sub("", text))):
            target = Path(os.path.realpath(folder / os.path.expanduser(written)))
            if str(target) in seen:
                continue
            is_inside = target.is_relative_to(root)
            if not is_inside or not os.path.isfile(target):
                # Any other may be a person, a package or a bundler's alias.
                if written.endswith(".md") or written.startswith(("~/", "./", "../")):
                    why = "there is no such file" if is_inside else "it lies outside the project"
                    yield f"[@{written} was not read: {why}.]"
            elif _may_be_private(target.relative_to(root)):
                yield f"[@{written} was not read: a dot-file may hold secrets.]"
            elif depth > MAX_DEPTH or len(seen) > MAX_FILES:
                yield f"[@{written} was not read: the imports are too deep, or too many.]"
            elif (inner := read(target)) and "\0" not in inner:
                seen.add(str(target))
                yield f"[Imported from {target.relative_to(root).as_posix()}]\n{inner}"
                yield from imports(inner, target.parent, depth + 1)
            else:
                yield f"[@{written} was not read: it is empty, hidden, too large or not text.]"

    return "\n\n".join([text, *imports(text, path.parent, 1)])


def _may_be_private(path: Path) -> bool:
    """`.env` and `.git/config` may be, but not `.claude/git.md` or `.cursorrules`."""
    is_prose = path.name.endswith((".md", ".mdc", "rules"))
    return not is_prose and any(part.startswith(".") for part in path.parts)
