"""The audit as one HTML page that loads nothing, and shows every value as text."""

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template

from tackroom.runtime.values import JsonObject, format_path

from ...model.origins import Origin
from ...passes.rows import Row, fields_of, leaves
from ..audit import Audit
from ..graph import graph_json
from ..text import spell

_AS_IN_JSON = ("id", "plugin", "parent", "state", "access", "tools", "dependencies")


def audit_page(audit: Audit) -> str:
    style, script, frame = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("page.css", "page.js", "page.html")
    )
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
    return Template(frame).substitute(
        title=html.escape(audit.title),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        script=script,
        data=json.dumps(data).replace("<", "\\u003c"),
    )


def _row(audit: Audit, row: Row) -> JsonObject:
    edits = [edit for edit in row.edits if edit.op != "default"]
    ever = [path for edit in edits for path, _, _ in leaves(edit.value, edit.path, edit.origin)]
    gone = [path for path in ever if len(path) > 1 and spell(row.get(path)[0]) == "(unset)"]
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
            for path in dict.fromkeys([*(path for path, _, _ in fields_of(row)), *gone])
        ],
    }


def _place(origin: Origin | None) -> JsonObject:
    """By label, so that a page which is passed around holds no path of this machine."""
    return {"layer": origin.layer, "place": str(origin)} if origin else {"layer": "", "place": ""}


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
