"""All that the page shows of one audit, as JSON for its scripts."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from tackroom.runtime.values import JsonObject, format_path, short

from ...model.diagnostics import Diagnostic
from ...model.origins import Origin
from ...model.values import Map, Seq
from ...passes.rows import Edit, Row, fields_of
from ...reading.policy import Rule
from ..audit import Audit
from ..graph import graph_json
from ..problems import summary
from ..text import spell
from .parts import deleted_fields
from .places import Places

_File = tuple[str, str]


class State:
    def __init__(self, audit: Audit) -> None:
        self._audit, self._lock = audit, audit.lock
        self._shipped = audit.lock.shipped_layers
        self.places = Places()

    def to_json(self) -> JsonObject:
        audit = self._audit
        findings = [self._finding(found) for found in audit.findings]
        return {
            "title": audit.title,
            "summary": summary(audit.findings) or "no findings",
            "layers": len({layer.name for layer in self._lock.layers}),
            "findings": findings,
            "rows": [self._row(row) for row in audit.rows],
            "edges": graph_json(audit.outcome)["edges"],
            "rules": [self._rule(number, findings) for number in range(len(audit.rules))],
            "tables": [
                {"title": title, "head": head, "rows": rows} for title, head, rows in self._tables()
            ],
            "files": self.places.to_json(),
        }

    def _finding(self, found: Diagnostic) -> JsonObject:
        rules, accepted = self._rules_behind(found), found.accepted
        row = found.row or self._row_written_at(found.origin)
        if not row and rules:
            row = self._audit.rules[rules[0]].row
        return {
            "severity": found.severity,
            "code": found.code,
            "message": found.message,
            "hint": found.hint,
            "accepted": accepted and {key: accepted[key] for key in ("layer", "reason", "until")},
            "at": self.places.cite(found.origin) if found.origin else None,
            "related": [
                {"message": message, "at": self.places.cite(at)} for message, at in found.related
            ],
            "row": row,
            "rules": rules,
        }

    def _rules_behind(self, found: Diagnostic) -> list[int]:
        """The rule that a violation cites, and those elsewhere that say the same."""
        if found.code != "POLICY_VIOLATION":
            return []
        cited = [at for at in (found.origin, *(at for _, at in found.related)) if at and at.line]
        rules = self._audit.rules
        broken = [rule.to_policy() for rule in rules if rule.origin in cited]
        return [number for number, rule in enumerate(rules) if rule.to_policy() in broken]

    def _row_written_at(self, origin: Origin | None) -> str | None:
        """The row that a line writes, or else the nearest line under which it is indented."""
        if not (origin and origin.line):
            return None
        by_line = self._written.get(_file_of(origin), {})
        if by_line and origin.source.label.endswith(".md"):  # A skill or an agent is one row's.
            return by_line[min(by_line)][0][1]
        for line in (origin.line, *_lines_around(origin.source.lines, origin.line)):
            if written := by_line.get(line):
                # Of several rows on one line, the last that starts at or before the place.
                place = (origin.line, origin.column or 0)
                earlier = [(column, row) for column, row in written if (line, column) <= place]
                return (max(earlier) if earlier else min(written))[1]
        return None

    @cached_property
    def _written(self) -> dict[_File, dict[int, list[tuple[int, str]]]]:
        """For each file and line, the columns at which it writes rows."""
        written: dict[_File, dict[int, list[tuple[int, str]]]] = {}
        for row in self._audit.rows:
            for edit in _stated_edits(row):
                for at in _places_of(edit.value, edit.origin):
                    if at.line:
                        by_line = written.setdefault(_file_of(at), {})
                        by_line.setdefault(at.line, []).append((at.column or 0, row.id))
        return written

    def _row(self, row: Row) -> JsonObject:
        audit, cite = self._audit, self.places.cite
        described = audit.row_json(row)
        edits = _stated_edits(row)
        done = dict.fromkeys((_verb(edit), cite(edit.origin)) for edit in edits)  # `use` is two.
        is_shipped = all(edit.origin.layer in self._shipped for edit in edits)
        bundle = described["bundle"]
        paths = [*(path for path, _, _ in fields_of(row)), *deleted_fields(row)]
        return {
            **{key: described[key] for key in ("id", "plugin", "parent", "state", "guard")},
            "changed": not (is_shipped or audit.powers.is_stock(row)),
            "cause": self._cause(row),
            "access": audit.access(row),
            "bundle": bundle and f"{bundle['name']} {bundle['version']}",
            "dependencies": described["dependencies"],
            "tools": self._tools(row),
            "edits": [{"op": verb, "at": at} for verb, at in done],
            "fields": [
                {
                    "name": format_path(path),
                    "value": spell(row.get(path)[0]),
                    "history": [
                        {"op": change.op, "value": spell(change.value), "at": cite(change.origin)}
                        for change in row.history(path)
                    ],
                }
                for path in dict.fromkeys(paths)
            ],
        }

    def _cause(self, row: Row) -> JsonObject | None:
        """The line that removed or disabled a row, and the row or group that the line is about."""
        if not (origin := row.removed or row.disabled_by):
            return None
        while row.parent and origin is (row.parent.removed or row.parent.disabled_by):
            row = row.parent
        return {"row": row.id, "at": self.places.cite(origin)}

    def _tools(self, row: Row) -> list[JsonObject]:
        recorded = (self._lock.tools or {}).get(row.id, {})
        names = dict.fromkeys([*self._audit.powers.tools(row), *recorded])
        return [
            {"name": name, "recorded": recorded.get(name, {}).get("description")} for name in names
        ]

    def _rule(self, number: int, findings: Sequence[JsonObject]) -> JsonObject:
        rule = self._audit.rules[number]
        [(kind, said)] = rule.to_policy().items()
        in_breach = {found["row"] for found in findings if number in found["rules"]}
        return {
            "kind": kind,
            "text": f"{kind}: {spell(said)}",
            "at": self.places.cite(rule.origin),
            "rows": [r.id for r in self._audit.rows if r.id in in_breach or _bears_on(rule, r)],
        }

    def _tables(self) -> Iterator[tuple[str, Sequence[str], Sequence[Sequence[str]]]]:
        audit, lock = self._audit, self._lock
        bundles = [
            (
                bundle.name,
                bundle.version,
                bundle.source.describe(),
                short(bundle.digest),
                ", ".join(" ".join(asker).strip() for asker in bundle.askers),
            )
            for bundle in lock.bundles.values()
        ]
        tools = [
            (name, row, tool["description"])
            for row, recorded in (lock.tools or {}).items()
            for name, tool in recorded.items()
        ]
        layers = [(layer.name, layer.file) for layer in lock.layers]
        yield "Ancestors", ("Profile", "Version", "Source"), audit.ancestors()
        yield "Bundles", ("Bundle", "Version", "Source", "Digest", "Asked for by"), bundles
        yield "Layers, in order", ("Layer", "File"), layers
        yield "Python dependencies", ("Requirement", "Needed by"), audit.dependencies()
        yield "Locked packages", ("Package", "Version", "Where", "For"), audit.packages()
        yield "Recorded tools", ("Tool", "Row", "Description"), tools


def _verb(edit: Edit) -> str:
    return "enabled" if edit.path == ("disabled",) and edit.value is False else edit.op


def _stated_edits(row: Row) -> list[Edit]:
    return [edit for edit in row.edits if edit.op != "default"]


def _file_of(origin: Origin) -> _File:
    return origin.layer, origin.source.label


def _places_of(value: object, origin: Origin) -> Iterator[Origin]:
    """Where a value and each of its parts are written."""
    yield from (origin, origin.of_value())
    if isinstance(value, Map):
        for key, item in value.items():
            yield from _places_of(item, value.at[key])
    elif isinstance(value, Seq):
        for item, at in zip(value, value.at, strict=True):
            yield from _places_of(item, at)


def _lines_around(lines: Sequence[str], number: int) -> Iterator[int]:
    """The numbers of the lines under which a line is indented, the nearest first."""
    depth = None
    for index in reversed(range(min(number, len(lines)))):
        text = lines[index].lstrip()
        indent = len(lines[index]) - len(text)
        if text and (depth is None or indent < depth):
            depth = indent
            yield index + 1


def _bears_on(rule: Rule, row: Row) -> bool:
    """Whether a rule names a row, seals a group around it, or has a pattern for its plugin."""
    if row.id in rule.rows:
        return True
    if rule.kind == "seal" and not rule.path and row.parent:
        return _bears_on(rule, row.parent)
    if rule.kind.endswith(".plugins") and row.plugin:
        return any(fnmatchcase(row.plugin, pattern) for pattern in rule.value)
    return False
