"""What `ls` asks of each lock, and the answers as a table or JSON."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject, short

from ..model.diagnostics import nearest
from ..model.lock import Lock
from ..model.values import MISSING, plain
from ..passes.powers import Listed, Powers
from ..passes.rows import Row
from .results import Results
from .text import paint, some, spell, table
from .why import find

_COMPARISONS = "<>=!~"
_CELL, _HITS = 40, 3


class Requirement(NamedTuple):
    """A name, which may hold wildcards, and the versions of it that are wanted."""

    name: str
    versions: SpecifierSet

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Raises `ValueError`."""
        cut = next((index for index, char in enumerate(text) if char in _COMPARISONS), len(text))
        try:
            if name := text[:cut].strip():
                return cls(name, SpecifierSet(text[cut:], prereleases=True))
        except InvalidSpecifier:
            pass
        raise ValueError(f"{text!r} is no name with a range, such as org, 'org<2' or 'org==1.4.*'")

    def among(self, versions: Mapping[str, str]) -> Iterator[str]:
        for name, version in versions.items():
            if fnmatchcase(name, self.name) and self._allows(version):
                yield f"{name} {version}"

    def _allows(self, version: str) -> bool:
        try:
            return not self.versions or version in self.versions
        except InvalidVersion:
            return False


class Field(NamedTuple):
    """`miss` says why a lock has no such field."""

    value: Any = MISSING
    layer: str | None = None
    miss: TackroomError | None = None


class Answer(NamedTuple):
    """By the kind of filter, `found` has the rows or bundles that meet it, and `known` all the
    names that it could be given, those of disabled rows too."""

    version: str
    digest: str
    bundles: Mapping[str, str]
    ancestors: Mapping[str, str]
    is_match: bool
    found: Mapping[str, Sequence[str]]
    fields: Mapping[str, Field]
    known: Mapping[str, Collection[str]]

    def to_json(self) -> JsonObject:
        return {
            "version": self.version,
            "digest": self.digest,
            "bundles": self.bundles,
            "ancestors": self.ancestors,
            "matches": self.found,
            "fields": {name: plain(f.value) for name, f in self.fields.items() if not f.miss},
        }


class Query(NamedTuple):
    """A profile must meet every filter. One of `fields` is a filter only as `ROW.FIELD=VALUE`."""

    plugins: Sequence[str] = ()
    bundles: Sequence[Requirement] = ()
    ancestors: Sequence[Requirement] = ()
    access: Sequence[str] = ()
    tools: Sequence[str] = ()
    fields: Sequence[str] = ()

    def ask(self, lock: Lock, powers: Powers) -> Answer:
        bundles = {name: bundle.version for name, bundle in lock.bundles.items()}
        ancestors = {ancestor.name: ancestor.version for ancestor in lock.ancestors}
        rows = [row for row in powers.outcome.rows.values() if not row.disabled_by]
        rows.sort(key=lambda row: not powers.tools(row))  # What the model can call is named first.
        filters: dict[str, tuple[Sequence[Any], Callable[[Any], Iterable[str]]]] = {
            "plugin": (self.plugins, lambda pattern: _with_plugin(rows, pattern)),
            "bundle": (self.bundles, lambda wanted: wanted.among(bundles)),
            "extends": (self.ancestors, lambda wanted: wanted.among(ancestors)),
            "access": (self.access, lambda kind: (r.id for r in rows if kind in powers.access(r))),
            "tool": (self.tools, lambda pattern: _with_tool(rows, powers, pattern)),
        }
        is_match = True
        found: dict[str, list[str]] = {}
        for kind, (wishes, search) in filters.items():
            for wish in wishes:
                hits = list(search(wish))
                is_match = is_match and bool(hits)
                found[kind] = list(dict.fromkeys([*found.get(kind, ()), *hits]))
        fields = {}
        for text in self.fields:
            name, equals, wanted = text.partition("=")
            field = fields[name] = _field(powers, name)
            if equals and (field.miss or wanted not in (field.value, spell(field.value))):
                is_match = False
        every_row = powers.outcome.rows.values()
        known: dict[str, Collection[str]] = {
            "plugin": [row.plugin for row in every_row if row.plugin],
            "bundle": bundles,
            "extends": ancestors,
            "tool": [name for row in every_row for name in powers.tools(row)],
        }
        return Answer(lock.version, lock.digest, bundles, ancestors, is_match, found, fields, known)

    def slips(self, answers: Sequence[Answer]) -> Iterator[str]:
        """Point out each name that no lock knows, so that a slip does not pass for a "none"."""
        asked = {
            "plugin": self.plugins,
            "bundle": [wanted.name for wanted in self.bundles],
            "extends": [wanted.name for wanted in self.ancestors],
            "tool": self.tools,
        }
        for kind, patterns in asked.items():
            names = sorted({name for answer in answers for name in answer.known[kind]})
            for pattern in patterns:
                if any(fnmatchcase(name, pattern) or fnmatchcase(pattern, name) for name in names):
                    continue
                if any(name.startswith(f"{pattern}/") for name in names):
                    yield f"--{kind} {pattern} is in no lock; did you mean '{pattern}/*'?"
                elif meant := nearest(pattern.lower(), names):
                    yield f"--{kind} {pattern} is in no lock; did you mean {meant!r}?"

    def check_fields(self, answers: Sequence[Answer]) -> None:
        """Raise for a field that no profile has, since that is most likely a slip."""
        for name in answers[0].fields if answers else ():
            misses = [answer.fields[name].miss for answer in answers]
            if all(misses):
                closest = max(filter(None, misses), key=lambda miss: miss.code == "UNKNOWN_KEY")
                message = f"no profile has the field {name!r}"
                raise TackroomError(closest.code, message, closest.hint or closest.message)

    def check_kinds(self, answers: Sequence[Answer]) -> None:
        """Raise for an ancestor that is asked for as a bundle, or the reverse."""
        bundles = {name for answer in answers for name in answer.bundles}
        ancestors = {name for answer in answers for name in answer.ancestors}
        for wanted in self.bundles:
            if wanted.name in ancestors - bundles:
                message = f"{wanted.name!r} is an ancestor, and no profile has such a bundle"
                raise TackroomError("UNKNOWN_BUNDLE", message, "ask for it with --extends")
        for wanted in self.ancestors:
            if wanted.name in bundles - ancestors:
                message = f"{wanted.name!r} is a bundle, and no profile has such an ancestor"
                raise TackroomError("NO_PROFILE", message, "ask for it with --bundle")


def _with_plugin(rows: Iterable[Row], pattern: str) -> Iterator[str]:
    return (row.id for row in rows if row.plugin and fnmatchcase(row.plugin, pattern))


def _with_tool(rows: Iterable[Row], powers: Powers, pattern: str) -> Iterator[str]:
    for row in rows:
        if any(map(Listed("", pattern, row.introduced).touches, powers.tools(row))):
            yield row.id


def _field(powers: Powers, name: str) -> Field:
    try:
        row, path = find(powers.outcome, name, None)
    except TackroomError as error:
        return Field(miss=TackroomError(error.code, error.message, error.hint))  # Without frames.
    if row.removed:
        return Field(miss=TackroomError("UNKNOWN_ROW", "", f"the row {row.id!r} is removed"))
    value, origin = row.get(path)
    if value is MISSING:
        value = False if path == ("disabled",) else None
    return Field(value, origin.layer)


def answers_text(results: Results[Answer]) -> list[str]:
    matches = [(r, r.value) for r in results.each if r.value and r.value.is_match]
    if not matches:
        return []
    first = matches[0][1]
    is_plain = not first.found and not first.fields
    head = ["NAME", "PATH", "VERSION", "DIGEST", *map(str.upper, first.found), *first.fields]
    lines = []
    for result, answer in matches:
        cells = [result.path, answer.version, short(answer.digest)]
        cells += [some(hits, _HITS) for hits in answer.found.values()]
        cells += [", ".join(answer.bundles)] if is_plain else []
        values = map(_cell, answer.fields.values())
        lines.append([paint(result.name, "name"), *map(paint, cells), *values])
    return table(lines, [*head, "BUNDLES"] if is_plain else head)


def _cell(field: Field) -> str:
    if field.miss:
        return paint(spell(MISSING), "dim")
    return f"{paint(spell(field.value, _CELL))} {paint(f'({field.layer})', 'dim')}"


def answers_json(results: Results[Answer]) -> JsonObject:
    """Only the profiles that match are under `profiles`. Those with no answer are listed apart."""
    return {
        "profiles": [
            {"name": result.name, "path": result.path, **result.value.to_json()}
            for result in results.each
            if result.value and result.value.is_match
        ],
        "unlocked": [
            {"name": result.name or None, "path": result.path}
            for result in results.each
            if any(found.code == "NO_LOCK" for found in result.diagnostics)
        ],
        "diagnostics": results.to_json()["diagnostics"],
    }
