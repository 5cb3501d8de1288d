"""The audit as one HTML page that loads nothing, and shows every value as text."""

from tackroom.runtime.values import JsonObject, format_path

from ...model.origins import Origin
from ...passes.rows import Row, fields_of
from ..audit import Audit
from ..graph import graph_json
from ..text import spell
from .parts import deleted_fields, render

_AS_IN_JSON = ("id", "plugin", "parent", "state", "access", "tools", "dependencies")


def audit_page(audit: Audit) -> str:
    data = {
        "title": audit.title,
        "layers": [layer.name for layer in audit.lock.layers],
        "bundles": {
            name: f"{bundle.version}, {bundle.source.describe()}, {bundle.digest}"
            for name, bundle in audit.lock.bundles.items()
        },
        "rows": [_row(audit, row) for row in audit.rows],
        "edges": graph_json(audit.outcome)["edges"],
        "findings": [
            {
                "severity": d.severity,
                "code": d.code,
                "message": d.message,
                "hint": d.hint,
                **_place(d.origin),
            }
            for d in audit.findings
        ],
    }
    return render("page", audit.title, data)


def _row(audit: Audit, row: Row) -> JsonObject:
    edits = [edit for edit in row.edits if edit.op != "default"]
    described = audit.row_json(row)
    return {
        **{key: described[key] for key in _AS_IN_JSON},
        "bundle": described["bundle"] and described["bundle"]["name"],
        "introduced": _place(row.introduced),
        "edits": [{"op": edit.op, **_place(edit.origin)} for edit in edits],
        "fields": [
            {
                "name": format_path(path),
                "value": spell(row.get(path)[0]),
                "history": [
                    {"op": c.op, "value": spell(c.value), **_place(c.origin)}
                    for c in row.history(path)
                ],
            }
            for path in dict.fromkeys(
                [*(path for path, _, _ in fields_of(row)), *deleted_fields(row)]
            )
        ],
    }


def _place(origin: Origin | None) -> JsonObject:
    """By label, so that a page which is passed around holds no path of this machine."""
    return {"layer": origin.layer, "place": str(origin)} if origin else {"layer": "", "place": ""}
