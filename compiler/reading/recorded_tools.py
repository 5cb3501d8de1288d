"""`tackroom.tools.json`: the definitions of the tools that a probe found, by row and name."""

import json

from tackroom.runtime.validation import Validator
from tackroom.runtime.values import canonical

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.lock import RecordedTools
from ..model.origins import Origin, SourceFile

FORMAT = 1
_DEFINITION = {
    "type": "object",
    "required": ["description", "parameters"],
    "properties": {"description": {"type": "string"}, "parameters": {"type": "object"}},
}
_BY_NAME = {"type": "object", "additionalProperties": _DEFINITION}
_FILE = {
    "type": "object",
    "required": ["format", "rows"],
    "properties": {"rows": {"type": "object", "additionalProperties": _BY_NAME}},
}


def read_recorded_tools(source: SourceFile) -> RecordedTools:
    """It is JSON and not YAML, since a server's schema may hold any key, reserved ones too."""
    again = "run `tackroom lock --probe` to write it again"
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        origin = Origin(source, error.lineno, error.colno)
        raise DiagnosticError(Diagnostic("SYNTAX", error.msg, origin, again)) from None
    if Validator(_FILE).faults(document) or not _is_finite(document):
        message = "this is no record of tools"
        raise DiagnosticError(Diagnostic("INVALID_VALUE", message, Origin(source, 1, 1), again))
    if document["format"] != FORMAT:
        message = f"this record has format {document['format']!r}, and this release reads {FORMAT}"
        problem = Diagnostic("UNSUPPORTED_FORMAT", message, Origin(source), "upgrade tackroom")
        raise DiagnosticError(problem)
    rows: RecordedTools = document["rows"]
    return rows


def _is_finite(document: object) -> bool:
    """Python reads `NaN` and `1e999`, which no lock can hold."""
    try:
        canonical(document)
    except ValueError:
        return False
    return True


def recorded_tools_text(tools: RecordedTools) -> str:
    return json.dumps({"format": FORMAT, "rows": tools}, indent=2, sort_keys=True) + "\n"
