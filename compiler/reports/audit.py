"""The inventory of a lock: every plugin with its origins, and the findings."""

from collections.abc import Iterable, Iterator, Sequence

from tackroom.runtime.values import JsonObject, short

from ..locking.document import bundle_json, policy_json, record_json
from ..model.diagnostics import Diagnostic
from ..model.lock import Lock, LockedBundle
from ..model.origins import Origin
from ..passes.powers import Powers
from ..passes.rows import Row, changing_layers
from ..reading.locked_rules import rules_of
from ..reading.policy import Rule
from .problems import render, summary
from .text import count, markdown, markdown_table, paint, paint_layer, spell, table, whence

_SEVERITIES = ("error", "warning", "note")
_COMMANDS_CAN = {"files": "read files", "network": "use the network"}


class Audit:
    def __init__(
        self, lock: Lock, powers: Powers, findings: Iterable[Diagnostic], rules: Sequence[Rule] = ()
    ) -> None:
        """`rules` are all that are in force, those from outside the lock included."""
        self.rules = rules
        self.lock, self.powers, self.outcome = lock, powers, powers.outcome
        self.rows = self.outcome.every_row
        self.findings = sorted(findings, key=lambda found: _SEVERITIES.index(found.severity))
        self.title = f"{lock.name} {lock.version} at {short(lock.digest)}"

    def to_json(self) -> JsonObject:
        lock = self.lock
        return {
            "name": lock.name,
            "version": lock.version,
            "digest": lock.digest,
            "ancestors": [record_json(ancestor) for ancestor in lock.ancestors],
            "bundles": [bundle_json(bundle) for bundle in lock.bundles.values()],
            "policy": policy_json(lock.policy),
            "accept": [record_json(acceptance) for acceptance in lock.accept],
            "layers": [{"name": layer.name, "file": layer.file} for layer in lock.layers],
            "plugins": [self.row_json(row) for row in self.rows],
            "packages": [
                {"name": name, "version": version, "marker": marker or None, "for": purpose}
                for name, version, marker, purpose in self.packages()
            ],
            "recorded_tools": lock.tools,
            "findings": [found.to_json() for found in self.findings],
        }

    def row_json(self, row: Row) -> JsonObject:
        declared, bundle = self.powers.declared(row), self._bundle_of(row)
        return {
            "id": row.id,
            "plugin": _plugin(row),
            "parent": row.group_id,
            "state": _state(row),
            "introduced_by": row.introduced.to_json(),
            "changed_by": [origin.to_json() for origin in changing_layers(row)],
            "bundle": bundle_json(bundle) if bundle else None,
            "access": self.powers.access(row),
            "tools": self.powers.tools(row),
            "guard": self.powers.is_guard(row),
            "commands": self.powers.runs_commands(row),
            "dependencies": list(declared.dependencies),
        }

    def text(self) -> Iterator[str]:
        rows = [
            [
                paint(_title(row), "name" if _state(row) == "enabled" else "dim"),
                paint(_plugin(row)),
                *whence(row.introduced),
                ", ".join(paint_layer(origin.layer) for origin in changing_layers(row)),
                paint(self.access(row), "warning"),
            ]
            for row in self.rows
            if not self.powers.is_stock(row)
        ]
        yield from (paint(self.title, "name"), "")
        if ancestors := self.ancestors():
            yield from (*table(map(_painted, ancestors), ("ANCESTOR", "VERSION", "SOURCE")), "")
        yield from table(map(_painted, self._bundles()), ("BUNDLE", "VERSION", "SOURCE", "DIGEST"))
        yield ""
        if rows:
            yield from table(rows, ("ROW", "PLUGIN", "INTRODUCED BY", "AT", "CHANGED BY", "ACCESS"))
        if stock := [row for row in self.rows if self.powers.is_stock(row)]:
            yield self._folded(stock)
        if needed := self.dependencies():
            yield from ("", *table(map(_painted, needed), ("PYTHON DEPENDENCY", "NEEDED BY")))
        if packages := self.packages():
            yield from ("", *table(map(_painted, packages), ("PACKAGE", "VERSION", "WHERE", "FOR")))
        if rules := self._rules():
            yield from ("", *table(map(_painted, rules), ("POLICY", "", "STATED IN")))
        for found in self.findings:
            yield from ("", *render(found))
        total = f"{count(len(self.rows), 'row')}; {summary(self.findings) or 'no findings'}"
        yield from ("", paint(total, "name"))

    def markdown(self) -> Iterator[str]:
        findings = [(d.severity, d.code, d.message, _cite(d.origin)) for d in self.findings]
        rows = [
            (
                _title(row),
                _plugin(row),
                _cite(row.introduced),
                ", ".join(map(_cite, changing_layers(row))),
                self.access(row),
            )
            for row in self.rows
        ]
        yield f"## Audit of {markdown(self.title)}"
        yield from _section("Findings", ("Severity", "Code", "Finding", "Place"), findings)
        if ancestors := self.ancestors():
            yield from _section("Ancestors", ("Profile", "Version", "Source"), ancestors)
        yield from _section("Bundles", ("Bundle", "Version", "Source", "Digest"), self._bundles())
        yield from _section(
            "Plugins", ("Row", "Plugin", "Introduced by", "Changed by", "Access"), rows
        )
        if needed := self.dependencies():
            yield from _section("Python dependencies", ("Requirement", "Needed by"), needed)
        if packages := self.packages():
            yield from _section("Locked packages", ("Package", "Version", "Where", "For"), packages)
        if rules := self._rules():
            yield from _section("Policy", ("Rule", "Of", "Stated in"), rules)

    def _folded(self, rows: Sequence[Row]) -> str:
        access = ", ".join(sorted(set(filter(None, map(self.access, rows))))) or "none"
        said = f"{count(len(rows), 'row')} that only the built-in bundles touched"
        return paint(f"{said} (access: {access}); `--format markdown` lists them", "dim")

    def _bundle_of(self, row: Row) -> LockedBundle | None:
        """The bundle that has a row's code or, failing that, the one that inserted the row."""
        plugin, inserter = _plugin(row), row.introduced.layer.removeprefix("bundle:")
        for name in (plugin.partition("/")[0], plugin, inserter):
            if name in self.lock.bundles:
                return self.lock.bundles[name]
        return None

    def access(self, row: Row) -> str:
        kinds = list(self.powers.declared(row).access)
        if by_commands := self.powers.command_access(row):
            kinds.append(f"commands can {' and '.join(_COMMANDS_CAN[k] for k in by_commands)}")
        return ", ".join(kinds)

    def dependencies(self) -> list[Sequence[str]]:
        needed_by: dict[str, list[str]] = {}
        for row in self.outcome.rows.values():
            for requirement in self.powers.declared(row).dependencies:
                needed_by.setdefault(requirement, []).append(_title(row))
        return [(text, ", ".join(rows)) for text, rows in sorted(needed_by.items())]

    def _bundles(self) -> list[Sequence[str]]:
        return [
            (bundle.name, bundle.version, bundle.source.describe(), short(bundle.digest))
            for bundle in self.lock.bundles.values()
        ]

    def packages(self) -> list[Sequence[str]]:
        return [
            (package.name, package.version, package.marker, purpose)
            for purpose, environment in self.lock.environments.items()
            for package in environment.packages
        ]

    def ancestors(self) -> list[Sequence[str]]:
        return [(each.name, each.version, each.source.describe()) for each in self.lock.ancestors]

    def _rules(self) -> list[Sequence[str]]:
        return [
            (kind, spell(said[0] if isinstance(said, list) else said), rule.origin.source.label)
            for rule in rules_of(self.lock.policy)
            for kind, said in rule.to_policy().items()
        ]


def _section(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    body = markdown_table(head, rows) if rows else ["None."]
    return ["", f"### {title}", "", *body]


def _cite(origin: Origin | None) -> str:
    return f"{origin.layer} ({origin})" if origin else ""


def _painted(cells: Sequence[str]) -> list[str]:
    return [paint(cell) for cell in cells]


def _title(row: Row) -> str:
    name = f"{row.parent.id} > {row.id}" if row.parent else row.id
    state = _state(row)
    return name if state == "enabled" else f"{name} ({state})"


def _plugin(row: Row) -> str:
    """The plugin that a row has, or had when it was removed."""
    if row.removed:
        names = [c.value for c in row.history(("name",)) if isinstance(c.value, str)]
        return names[-1] if names else "group"
    return row.plugin or ("group" if row.is_group else "-")


def _state(row: Row) -> str:
    if isinstance(row.fields.get("disabled"), dict):
        return "conditional"
    if row.removed:
        return "removed"
    return "disabled" if row.disabled_by else "enabled"
