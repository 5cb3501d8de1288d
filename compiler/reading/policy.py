"""Policies, from `profile.yml` or files of their own. They add up, and none loosens another."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, JsonObject, canonical, format_path, parse_path

from ..model.codes import ACCEPTABLE
from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Local
from ..model.sources import Remote
from ..model.values import Map, items_of, plain
from .shapes import check_shape
from .sources import check_listed, listed_source
from .yaml12 import Reader

SIGNERS = "signers"
_ROW_IF_ANY = re.compile(r"""([^."\[?]+|"[^"]*")\?""")


class Rule(NamedTuple):
    """One line of a policy. It belongs to the layer of its `origin`.

    `allow` and `deny` rules have patterns as their `value`, and no row. `spared` are the rows that
    a `deny` leaves alone, or the fields that a `seal` does. An `optional` rule holds only where its
    row exists. The `value` of `signers` names its files and, once those are read, has their keys.
    """

    kind: str
    origin: Origin
    row: str = ""
    path: FieldPath = ()
    value: Any = None
    spared: tuple[str, ...] = ()
    optional: bool = False

    @property
    def field(self) -> str:
        return format_path((self.row, *self.path))

    @property
    def rows(self) -> tuple[str, ...]:
        """The rows that it names."""
        return (self.row,) if self.row else self.spared

    @property
    def spared_paths(self) -> list[FieldPath]:
        """The fields that a `seal` leaves alone."""
        return [parse_path(field) for field in self.spared]

    @property
    def meaning(self) -> bytes:
        """Equal for two rules that say the same, wherever they stand."""
        return canonical(self.to_policy())

    @property
    def as_written(self) -> "Rule":
        """Without what was read from other files."""
        if self.kind != SIGNERS:
            return self
        names = {key: name for key, name in self.value.items() if key in ("file", "revoked")}
        return self._replace(value=names)

    def to_policy(self) -> JsonObject:
        """A policy that holds only this rule."""
        kind, _, subject = self.kind.partition(".")
        value, spared = plain(self.value), {"except": sorted(self.spared)} if self.spared else {}
        if subject:
            return {kind: {subject: value, **spared}}
        if kind == "pinned":
            return {kind: True}
        if kind == SIGNERS:
            return {kind: value}
        if kind == "never_accept":
            return {kind: [value]}
        row = self.row if kind == "require" else format_path((self.row,))
        target = row + ("?" if self.optional else "") + self.field[len(format_path((self.row,))) :]
        if kind in ("equals", "one_of"):
            return {kind: {target: value}}
        return {kind: [{"row": target, **spared} if spared else target]}


class Include(NamedTuple):
    """One item of `include`: the file `name` in a `folder`, which may be a fetched one."""

    folder: Local | Remote
    name: str
    origin: Origin


class Policy(NamedTuple):
    rules: list[Rule]
    includes: list[Include]


def read_policy_file(source: SourceFile) -> Policy:
    """Read a policy, which may stand alone or under the key `policy`."""
    reader = Reader(source, check_keys=True)
    document = reader.read()
    if reader.diagnostics:
        raise DiagnosticError(*reader.diagnostics)
    if isinstance(document, Map) and document.keys() == {"policy"}:
        document = document["policy"]
    return read_policy(document, Origin(source, 1, 1))


def read_policy(document: Any, origin: Origin) -> Policy:
    """Raises `DiagnosticError`: one bad line must not leave the rest unenforced in silence."""
    if faults := check_shape(document, "policy", origin):
        raise DiagnosticError(*faults)
    policy = Policy([], [])
    for found in (*_pattern_rules(document), *_row_rules(document), *_includes(document)):
        if isinstance(found, Rule):
            policy.rules.append(found)
        elif isinstance(found, Include):
            policy.includes.append(found)
        else:
            faults.append(found)
    if faults:
        raise DiagnosticError(*faults)
    return policy


def _pattern_rules(document: Map) -> Iterator[Rule | Diagnostic]:
    for kind in ("allow", "deny"):
        lists = document.get(kind, Map())
        spared = tuple(lists.get("except", ()))
        for key in lists:
            if key != "except":
                yield Rule(f"{kind}.{key}", lists.at[key], value=list(lists[key]), spared=spared)
        if lists.keys() == {"except"}:
            hint = "add `tools`, `plugins` or `access`: `except` spares nothing from other policies"
            yield Diagnostic("INVALID_VALUE", "`deny` denies nothing", lists.at["except"], hint)
    if document.get("pinned"):
        yield Rule("pinned", document.at["pinned"])
    if files := document.get(SIGNERS):
        names = {"file": files} if isinstance(files, str) else files
        yield Rule(SIGNERS, document.at[SIGNERS], value=plain(names))
    for code, at in items_of(document, "never_accept"):
        if code in ACCEPTABLE:
            yield Rule("never_accept", at, value=code)
        else:
            message = f"no finding that can be accepted has the code {code!r}"
            yield Diagnostic("INVALID_VALUE", message, at, suggest(code.upper(), ACCEPTABLE))


def _row_rules(document: Map) -> Iterator[Rule | Diagnostic]:
    for kind in ("equals", "one_of"):
        fields = document.get(kind, Map())
        for text, value in fields.items():
            yield _about_row(Rule(kind, fields.at[text], value=value), text)
    for text, at in items_of(document, "require"):
        yield Rule("require", at, text.removesuffix("?"), optional=text.endswith("?"))
    for item, at in items_of(document, "seal"):
        if isinstance(item, str):
            yield _about_row(Rule("seal", at), item)
        else:
            yield _about_row(Rule("seal", at, spared=tuple(item.get("except", ()))), item["row"])


def _about_row(rule: Rule, text: str) -> Rule | Diagnostic:
    if optional := _ROW_IF_ANY.match(text):
        text = optional[1] + text[optional.end() :]
    try:
        row, *path = parse_path(text)
        spared = tuple(format_path(parse_path(field)) for field in rule.spared)
    except ValueError as error:
        return Diagnostic("INVALID_VALUE", str(error), rule.origin, "write ROW.config.key")
    return rule._replace(row=str(row), path=tuple(path), spared=spared, optional=bool(optional))


def _includes(document: Map) -> Iterator[Include | Diagnostic]:
    for item, at in items_of(document, "include"):
        if isinstance(item, str) and "://" in item:
            hint = "write it as a mapping, such as `{git: URL, rev: v1, path: org.yml}`"
            yield Diagnostic("INVALID_VALUE", "an address is no file's path", at, hint)
        elif isinstance(item, str) or item.keys() == {"path"}:
            path = item if isinstance(item, str) else item["path"]
            folder, name = posixpath.split(path.replace("\\", "/"))
            yield Include(Local(folder or "."), name, at)
        else:
            yield from _fetched_include(item, at)


def _fetched_include(item: Map, origin: Origin) -> Iterator[Include | Diagnostic]:
    where = Map()
    for key in item:
        if key != "path":
            where.put(key, item[key], item.at[key])
    if faults := list(check_listed(where, origin)):
        yield from faults
    elif isinstance(source := listed_source(where), Remote):
        path = posixpath.normpath(f"/{source.inner_folder}/{item.get('path', 'policy.yml')}")
        folder, name = posixpath.split(path.lstrip("/"))
        yield Include(source.with_inner_folder(folder), name, origin)
