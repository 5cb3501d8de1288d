"""JSON with the place of every value, in which literal credentials are marked."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.credentials import find_credentials, is_credential, looks_random
from tackroom.runtime.validation import Validator

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.origins import Origin, SourceFile
from ..model.values import Map, Secret, Seq
from ..reading.shapes import as_diagnostic, find_faults
from ..reading.text import decode
from ..reading.yaml12 import Reader
from .folder import Folder

VARIABLE = re.compile(r"\$\{(?P<name>[^{}]*?)(?::-(?P<default>(?:[^{}]|\$\{[^{}]*\})*))?\}")
_TEXT = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(rf"{_TEXT}|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMA = re.compile(rf"{_TEXT}|,(?=\s*[}}\]])")


def read_object(folder: Folder, name: str, *, strict: bool = False) -> Map:
    """Raises `DiagnosticError`. Unless `strict`, comments and last commas pass, as in editors."""
    file = decode(folder.files[name], folder.open(name))
    text = file.text if strict else _blank(_LAST_COMMA, _blank(_COMMENT, file.text))
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise _syntax(f"this is not JSON: {error.msg}", file, error.lineno, error.colno) from None
    except RecursionError:
        raise _syntax("the values are nested too deep", file) from None
    reader = _Reader(file)
    document = reader.read(text.replace("\t", " "))
    if reader.diagnostics:
        raise DiagnosticError(*reader.diagnostics)
    if not isinstance(document, Map):
        raise _syntax("the file must hold one JSON object", file)
    return document


def check(value: object, schema: dict[str, Any], origin: Origin, whole: str) -> list[Diagnostic]:
    return [as_diagnostic(fault) for fault in find_faults(Validator(schema), value, origin, whole)]


def secret_places(value: object, origin: Origin) -> Iterator[Origin]:
    if isinstance(value, Secret):
        yield origin.of_value()
    elif isinstance(value, Map):
        for key, item in value.items():
            yield from secret_places(item, value.at[key])
    elif isinstance(value, Seq):
        for item, at in zip(value, value.at, strict=True):
            yield from secret_places(item, at)


def screen(folder: Folder, name: str) -> None:
    """Find the literal credentials in a file that is shipped, whether or not it can be used."""
    try:
        folder.secrets += secret_places(read_object(folder, name), folder.at(name))
    except DiagnosticError:
        file = folder.open(name)
        for start, end in find_credentials(file.text):
            file.secrets.append(file.text[start:end])
            folder.secrets.append(folder.at(name, file.text.count("\n", 0, start) + 1))


class _Reader(Reader):
    def _screen(self, text: str, event: Any, key: str | None) -> str:
        """Of a text with variables, only what stands around them and their defaults count."""
        variables = list(VARIABLE.finditer(text))
        if not variables:
            return super()._screen(text, event, key)
        secrets = [
            part
            for part in VARIABLE.sub("\0", text).split("\0")
            if is_credential(None, part) or (looks_random(part) and is_credential(key, part))
        ]
        for found in variables:
            default = found["default"] or ""
            if is_credential(key, default) or is_credential(found["name"], default):
                secrets.append(default)
        self.source.secrets += secrets
        return Secret(text) if secrets else text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Put spaces in the place of each match outside quotes, so that no position moves."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _syntax(message: str, file: SourceFile, line: int = 1, column: int = 1) -> DiagnosticError:
    hint = "check the quotes, commas and brackets"
    return DiagnosticError(Diagnostic("SYNTAX", message, Origin(file, line, column), hint))
