"""The places that a page cites, and the source lines around them with their secrets masked."""

import re
from collections import Counter
from pathlib import PurePath

from tackroom.runtime.values import JsonObject

from ...model.origins import Origin, SourceFile
from ...model.stages import Stage, stage_of
from ...reading.credentials import key_block_lines, mask

Place = tuple[int, int | None]  # The index of a file, and a line.

_AROUND = 2
_WIDTH = 240
_MARGIN = 500  # Masked too, so that a secret which the cut would halve is still recognised.


class Places:
    """Files go by their labels, so that a page which is passed around has no path of a machine."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self._sources: list[SourceFile] = []
        self._cited: list[set[int]] = []

    def cite(self, origin: Origin) -> Place:
        source = origin.source
        number = self._numbers.setdefault((source.layer, source.label), len(self._sources))
        if number == len(self._sources):
            self._sources.append(source)
            self._cited.append(set())
        if origin.line:
            self._cited[number].add(origin.line)
            if not self._sources[number].text:
                self._sources[number] = source
        return number, origin.line

    def to_json(self) -> list[JsonObject]:
        patches = [source for source in self._sources if stage_of(source.layer) is Stage.CLI]
        return [
            {"layer": source.layer, "name": _name(source, patches), "lines": _lines(source, cited)}
            for source, cited in zip(self._sources, self._cited, strict=True)
        ]


def _name(source: SourceFile, patches: list[SourceFile]) -> str:
    """Of `--patch` files with one label, as much of the path's end as tells them apart."""
    paths = {PurePath(other.path).parts for other in patches if other.label == source.label}
    if source not in patches or len(paths) < 2:
        return source.label
    own = PurePath(source.path).parts
    for length in range(1, len(own)):
        if Counter(path[-length:] for path in paths)[own[-length:]] == 1:
            return "/".join(own[-length:])
    return "/".join(own)


def _lines(source: SourceFile, cited: set[int]) -> dict[int, str]:
    lines = source.text.removesuffix("\n").split("\n") if source.text else []
    near = {line + offset for line in cited for offset in range(-_AROUND, _AROUND + 1)}
    # A secret that is folded over several lines is in none of them whole.
    words = [word for secret in source.secrets for word in secret.split() if len(word) > 5]
    secrets, in_keys, shown = [*source.secrets, *words], key_block_lines(lines), {}
    for index in sorted(number - 1 for number in near if 1 <= number <= len(lines)):
        line = lines[index].rstrip()
        if index in in_keys:
            line = "*" * len(line)
        start = len(line) - len(line.lstrip(" \t#"))
        key = _key_above(lines[index - 1] if index else "", line[start:])
        text = key + line[start : _WIDTH + _MARGIN]
        masked = line[:start] + mask(text, secrets, source.credential_keys)[len(key) :]
        shown[index + 1] = masked[:_WIDTH] + ("…" if len(line) > _WIDTH else "")
    return shown


def _key_above(above: str, text: str) -> str:
    """`KEY: ` if a text is the value of a key that ends the line above it. Otherwise nothing."""
    key = re.search(r"""([\w.-]{1,80})["']?:\s*([|>][-+]?)?$""", above.rstrip()[-100:])
    is_entry = re.match(r"""- |[\w"'.-]+:(\s|$)""", text)
    return f"{key[1]}: " if key and not is_entry else ""
