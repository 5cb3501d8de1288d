"""Skills, commands and agents: Markdown files with front matter."""

from collections.abc import Iterable

import yaml

from tackroom.runtime.kit import skill_files
from tackroom.runtime.kit.skill_files import SKILL_FILE, Page


def read_page(data: bytes) -> Page:
    """Raises `ValueError`."""
    return skill_files.read_page(data, _parse)


def skills_below(folder: str, names: Iterable[str]) -> list[str]:
    """Each `SKILL.md` in a folder, at any depth, that lies inside no other skill there."""
    prefix = "" if folder in ("", ".") else f"{folder}/"
    found = [name for name in names if name.startswith(prefix)]
    found = [name for name in found if name.rpartition("/")[2] == SKILL_FILE]
    inner = {name.removesuffix(SKILL_FILE) for name in found} - {prefix}

    def is_outermost(name: str) -> bool:
        steps = name.split("/")[:-1]
        return inner.isdisjoint("/".join(steps[:count]) + "/" for count in range(len(steps)))

    return list(filter(is_outermost, found))


def _parse(text: str) -> object:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
