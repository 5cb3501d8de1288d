"""The inventory of a manifest: every plugin with its origins, and the findings."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject, short

from ..diagnostics import Diagnostic
from ..passes.outcome import Outcome
from ..passes.rows import Row, changing_layers
from .diff import describe_source
from .findings import find_all
from .problems import render, summary
from .security import declaration
from .text import count, markdown, markdown_table, paint, paint_layer, spell, table, whence


class Audit:
    """`more` are findings that only the sources or a policy can give."""

    def __init__(
        self, manifest: Manifest, outcome: Outcome, more: Sequence[Diagnostic] = ()
    ) -> None:
        self.manifest, self.outcome, self._more = manifest, outcome, more
        self.rows = [*outcome.rows.values(), *outcome.removed.values()]

    @cached_property
    def findings(self) -> list[Diagnostic]:
        found = [*self._more, *find_all(self.manifest, self.outcome)]
        return sorted(found, key=lambda d: ("error", "warning", "note").index(d.severity))

    @property
    def title(self) -> str:
        manifest = self.manifest
        return f"{manifest.name} {manifest.document['version']} at {short(manifest.digest)}"

    def to_json(self) -> JsonObject:
        document = self.manifest.document
        return {
            **{key: document[key] for key in ("name", "version", "digest", "bundles", "policy")},
            "layers": [
                {"name": layer["name"], "file": layer["file"]} for layer in document["layers"]
            ],
            "plugins": [self.row_json(row) for row in self.rows],
            "findings": [found.to_json() for found in self.findings],
        }

    def row_json(self, row: Row) -> JsonObject:
        declared, plugin = declaration(self.manifest, row), _plugin(row)
        bundles = self.manifest.bundles
        owner = next((name for name in (plugin.partition("/")[0], plugin) if name in bundles), None)
        return {
            "id": row.id,
            "plugin": plugin,
            "parent": row.parent.id if row.parent else None,
            "state": _state(row),
            "introduced_by": row.introduced.to_json(),
            "changed_by": [origin.to_json() for origin in changing_layers(row)],
            "bundle": bundles.get(owner or row.introduced.layer.removeprefix("bundle:")),
            "access": declared.get("access", []),
            "tools": declared.get("tools", []),
        }

    def text(self) -> Iterator[str]:
        yield from (paint(self.title, "name"), "")
        yield from table(
            [_painted(cells) for cells in self._bundles()],
            ("BUNDLE", "VERSION", "SOURCE", "DIGEST"),
        )
        lines = [
            [
                paint(self._name(row), "name" if _state(row) == "enabled" else "dim"),
                paint(_plugin(row)),
                *whence(row.introduced),
                ", ".join(paint_layer(origin.layer) for origin in changing_layers(row)),
                paint(", ".join(declaration(self.manifest, row).get("access", ())), "warning"),
            ]
            for row in self.rows
        ]
        yield from (
            "",
            *table(lines, ("ROW", "PLUGIN", "INTRODUCED BY", "AT", "CHANGED BY", "ACCESS")),
        )
        if rules := self._rules():
            yield from ("", *table([_painted(rule) for rule in rules], ("POLICY", "")))
        for found in self.findings:
            yield from ("", *render(found))
        yield from (
            "",
            paint(
                f"{count(len(self.rows), 'row')}; {summary(self.findings) or 'no findings'}", "name"
            ),
        )

    def markdown(self) -> Iterator[str]:
        findings = [
            (d.severity, d.code, d.message, f"{d.origin.layer} ({d.origin})" if d.origin else "")
            for d in self.findings
        ]
        rows = [
            (
                self._name(row),
                _plugin(row),
                f"{row.introduced.layer} ({row.introduced})",
                ", ".join(f"{origin.layer} ({origin})" for origin in changing_layers(row)),
                ", ".join(declaration(self.manifest, row).get("access", ())),
            )
            for row in self.rows
        ]
        yield f"## Audit of {markdown(self.title)}"
        yield from ("", "### Findings", "")
        yield from (
            markdown_table(("Severity", "Code", "Finding", "Place"), findings)
            if findings
            else ["None."]
        )
        yield from (
            "",
            "### Bundles",
            "",
            *markdown_table(("Bundle", "Version", "Source", "Digest"), self._bundles()),
        )
        yield from (
            "",
            "### Plugins",
            "",
            *markdown_table(("Row", "Plugin", "Introduced by", "Changed by", "Access"), rows),
        )
        if rules := self._rules():
            yield from ("", "### Policy", "", *markdown_table(("Rule", "Of"), rules))

    def _name(self, row: Row) -> str:
        state = _state(row)
        return (
            (f"{row.parent.id} > " if row.parent else "")
            + row.id
            + f" ({state})" * (state != "enabled")
        )

    def _bundles(self) -> list[Sequence[str]]:
        return [
            (name, bundle["version"], describe_source(bundle["source"]), short(bundle["digest"]))
            for name, bundle in self.manifest.bundles.items()
        ]

    def _rules(self) -> list[Sequence[str]]:
        policy = self.manifest.document["policy"]
        return [(kind, spell(rule)) for kind, rules in policy.items() for rule in rules]


def _painted(cells: Sequence[str]) -> list[str]:
    return [paint(cell) for cell in cells]


def _plugin(row: Row) -> str:
    """The plugin that a row has, or had when it was removed."""
    names = (
        [c.value for c in row.history(("name",)) if isinstance(c.value, str)] if row.removed else []
    )
    return row.plugin or (names[-1] if names else "group" if row.is_group or row.removed else "-")


def _state(row: Row) -> str:
    if isinstance(row.fields.get("disabled"), dict):
        return "conditional"
    return "removed" if row.removed else "disabled" if row.disabled_by else "enabled"
