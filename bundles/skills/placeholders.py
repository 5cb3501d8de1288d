"""Fills in what a skill's text leaves open: its arguments, and the folders that it names."""

import re
import shlex

from .library import Entry

_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$ARGUMENTS\b|\$(?P<number>\d)(?![\d.,]?\d)|\$\{(?P<name>\w+)\}"
)


def filled(entry: Entry, arguments: str) -> str:
    """The skill's body. What is put in is not searched again."""
    body, words = entry.skill.body, _words(arguments)
    folders = {"CLAUDE_SKILL_DIR": entry.path.parent}
    if entry.owner:
        folders["CLAUDE_PLUGIN_ROOT"] = entry.owner.root
        if entry.owner.data:
            folders["CLAUDE_PLUGIN_DATA"] = entry.owner.data
    # Elsewhere `$1` is a price, or part of a script.
    has_numbers = entry.is_command or bool(entry.skill.hint)
    # Older files count from `$1`, and newer ones from `$0`.
    first = 0 if any(found["number"] == "0" for found in _PLACEHOLDER.finditer(body)) else 1

    def word(index: int) -> str:
        return words[index] if index < len(words) else ""

    def value(found: re.Match[str]) -> str:
        if found["name"]:
            return str(folders.get(found["name"], found[0]))
        if found["number"]:
            return word(int(found["number"]) - first) if has_numbers else found[0]
        return word(int(found["index"])) if found["index"] else arguments

    return _PLACEHOLDER.sub(value, body)


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments.replace("\\", "\\\\"))
    except ValueError:  # An apostrophe is no quote.
        return arguments.split()
