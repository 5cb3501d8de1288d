"""All that the page shows of one audit, as JSON for its scripts."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from tackroom.runtime.values import JsonObject, format_path, short

from ...model.diagnostics import Diagnostic
from ...model.origins import Origin
from ...passes.rows import Edit, Row, fields_of, leaves
from ...reading.policy import Rule
from ..audit import Audit
from ..graph import graph_json
from ..problems import summary
from ..text import spell
from .parts import deleted_fields
from .places import Places

_Line = tuple[str, str, int | None]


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
        """Of several rows on one line, the last that starts at or before the column."""
        if not origin or not (written := self._written.get(_line_of(origin))):
            return None
        earlier = [each for each in written if each[0] <= (origin.column or 0)]
        return (max(earlier) if earlier else min(written))[1]

    @cached_property
    def _written(self) -> dict[_Line, list[tuple[int, str]]]:
        """For each line of a patch, the columns at which it writes rows."""
        written: dict[_Line, list[tuple[int, str]]] = {}
        for row in self._audit.rows:
            for edit in row.edits:
                keys = [at for _, _, at in leaves(edit.value, edit.path, edit.origin)]
                for at in (edit.origin, *keys, *(key.of_value() for key in keys)):
                    if at.line and edit.op != "default":
                        written.setdefault(_line_of(at), []).append((at.column or 0, row.id))
        return written

    def _row(self, row: Row) -> JsonObject:
        audit, cite = self._audit, self.places.cite
        described = audit.row_json(row)
        edits = [edit for edit in row.edits if edit.op != "default"]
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
            "edits": [{"op": _verb(edit), "at": cite(edit.origin)} for edit in edits],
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


def _line_of(origin: Origin) -> _Line:
    return origin.layer, origin.source.label, origin.line


def _bears_on(rule: Rule, row: Row) -> bool:
    """Whether a rule names a row, seals a group around it, or has a pattern for its plugin."""
    if row.id in rule.rows:
        return True
    if rule.kind == "seal" and not rule.path and row.parent:
        return _bears_on(rule, row.parent)
    if rule.kind.endswith(".plugins") and row.plugin:
        return any(fnmatchcase(row.plugin, pattern) for pattern in rule.value)
    return False
