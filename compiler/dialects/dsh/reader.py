"""A dsh patch file, typed as js-yaml types it. `!!js` stays text."""

import json
import math
import re
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import yaml

from tackroom.runtime.credentials import is_credential, is_password
from tackroom.runtime.validation import Deferred

from ...model.diagnostics import Diagnostic, DiagnosticError, Related
from ...model.layers import Layer
from ...model.origins import Origin, SourceFile
from ...model.values import Map, Seq
from ...reading.credentials import mask
from ...reading.respelling import undisguise
from ...reading.scalars import WORDS
from ...reading.yaml12 import CORE, Reader
from .release import Release

OBJECT = "[object Object]"

_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|[0-9]+)")
_FLOAT = re.compile(r"([-+]?[0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_CORE_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NON_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TAGGED_VALUE = re.compile(r":[ \t]+(?=[!&]\S*[ \t])")


def read_dsh_patch(source: SourceFile, release: Release) -> tuple[Layer, list[Diagnostic]]:
    """The layer, whose diagnostics are those that stop dsh; and the traps that do not."""
    reader = _DshReader(source, release)
    try:
        document = reader.read()
    except DiagnosticError as error:
        return Layer(source, Seq(), [*reader.diagnostics, *error.diagnostics]), []
    faults = [*reader.diagnostics, *_shape_faults(document, source)]
    entries = document if isinstance(document, Seq) else Seq()
    return Layer(source, entries, faults, reader.secrets), reader.traps


def _shape_faults(document: Any, source: SourceFile) -> Iterator[Diagnostic]:
    if not isinstance(document, Seq):
        hint = "write `[]` for an empty layer" if document is None else "start each entry with `- `"
        message = "dsh needs a patch file to be a list of entries"
        yield Diagnostic("INVALID_VALUE", message, Origin(source, 1, 1), hint)
        return
    for entry, origin in zip(document, document.at, strict=True):
        if not isinstance(entry, dict):
            hint = "write `- id: ROW` or `- insert:`"
            yield Diagnostic("INVALID_VALUE", "an entry must be a mapping", origin, hint)


def is_set(value: object) -> bool:
    """JavaScript's truthiness, by which `[]` and `{}` are set."""
    return value != {"$float": "nan"} if isinstance(value, dict | list) else bool(value)


def js_string(value: Any) -> str:
    """What JavaScript's `String` makes of a value."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join("" if item is None else js_string(item) for item in value)
    if isinstance(value, dict):
        return {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(
            value.get("$float", ""), OBJECT
        )
    if isinstance(value, float) and 1e-6 <= abs(value) < 1e-4:
        digits, _, power = f"{abs(value)!r}".replace(".", "").partition("e-")
        sign = "-" if value < 0 else ""
        return f"{sign}0.{'0' * (int(power) - 1)}{digits}"
    return re.sub(r"e([-+])0", r"e\1", json.dumps(value))


class _DshReader(Reader):
    def __init__(self, source: SourceFile, release: Release) -> None:
        self._release = release
        self._splits: list[int] = []  # The lines that `_respell` has added, from 0.
        super().__init__(source, check_keys=True)

    def _reset(self) -> None:
        super()._reset()
        self.traps: list[Diagnostic] = []

    def _respell(self, line: str, error: Any) -> str | None:
        """js-yaml lets a mapping start after `key:` on the same line, if a tag leads it."""
        mark = error.problem_mark
        tagged = _TAGGED_VALUE.search(line, 0, mark.column)
        if not tagged or "mapping values are not allowed" not in error.problem:
            return super()._respell(line, error)
        self._splits.append(mark.line + 1)
        return f"{line[: tagged.start() + 1]}\n{' ' * tagged.end()}{line[tagged.end() :]}"

    def _as_written(self, mark: Any) -> Any:
        added = sum(split <= mark.line for split in self._splits)
        return SimpleNamespace(line=mark.line - added, column=mark.column)

    def _events(self, text: str) -> Callable[[], Any]:
        events = super()._events(text.removesuffix("\n") + "\n")  # As js-yaml ends every file.

        def shifted() -> Any:
            event = events()
            event.start_mark = self._as_written(event.start_mark)
            return event

        return shifted if self._splits else events

    def _explain(self, error: Any) -> Diagnostic:
        for name in ("problem_mark", "context_mark"):
            if mark := getattr(error, name, None):
                setattr(error, name, self._as_written(mark))
        found = super()._explain(error)
        line = (
            self.source.lines[found.origin.line - 1] if found.origin and found.origin.line else ""
        )
        return (
            found._replace(hint="put the `!!js` expression in double quotes")
            if "!!js" in line
            else found
        )

    def _counts_as_document(self, value: object) -> bool:
        return True

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is yaml.ScalarEvent and event.tag == CORE + "js":
            message = "this unquoted expression holds ` : `, so dsh reads it as a mapping"
            hint = "put the whole expression in double quotes"
            self.traps.append(Diagnostic("UNQUOTED_EXPRESSION", message, self._origin(event), hint))
        return js_string(self._node(event, depth + 1, 0, None))

    def _split_key(self, written: str, origin: Origin) -> tuple[str, Any]:
        """dsh keeps `{key:value}` as one key, and so does its dump."""
        key, _, text = written.partition(":")
        message = f"a space is missing after `{mask(key)}:`, so dsh reads one key with no value"
        self.traps.append(Diagnostic("SYNTAX", message, origin, "write `key: value`"))
        return self._secret_key(written, origin) if is_credential(key, text) else written, None

    def _secret_key(self, key: str, origin: Origin) -> str:
        """Nothing boots from this reading, so the key is masked and reported as a value is."""
        self.source.secrets.append(key)
        self.secrets.append(origin)
        return f"***{origin.line}:{origin.column}"

    def _finish_mapping(self, mapping: Map, merges: Origin | None, start: Any) -> Any:
        if merges:
            message, hint = (
                "dsh takes `<<` for an ordinary key, and merges nothing",
                "write the keys out",
            )
            related = (
                [Related("these keys are lost", next(iter(lost.at.values())))]
                if isinstance(lost := mapping["<<"], Map) and lost
                else []
            )
            self.traps.append(Diagnostic("IGNORED_MERGE", message, merges, hint, related))
        return (
            Deferred({"$js": js_string(mapping["__jsExpr"])}) if "__jsExpr" in mapping else mapping
        )

    def _scalar(self, event: Any, key: str | None) -> Any:
        text, tag = undisguise(event.value), (event.tag or "").removeprefix(CORE)
        is_empty = not text and not event.style
        if tag == "js" and (self._release.is_strict or not is_empty):
            has_literal = re.search(r"""(['"`])(?=[\w-]*\d)[\w-]{12,}\1""", text)
            return Deferred({"$js": self._screen(text, event, key if has_literal else None)})
        if tag in ("map", "seq") and is_empty:
            return Map() if tag == "map" else Seq()
        if tag in ("!", "str") and not (tag == "!" and is_empty):
            return self._screen(text, event, key)
        value = text if event.style and not tag else self._typed(text)
        if type(value) is int and not tag and is_password(key) and len(text) > 3:
            value = text
        fits = {
            "null": value is None and (bool(text) or is_empty),
            "bool": isinstance(value, bool),
            "int": _INTEGER.fullmatch(text) and not isinstance(value, str),
            "float": (_FLOAT.fullmatch(text) or _NON_FINITE.fullmatch(text))
            and not isinstance(value, str),
        }
        if tag and tag != "!" and not fits.get(tag):
            self._refuse_tag(event)
        return self._screen(value, event, key) if type(value) is str else value

    def _typed(self, text: str) -> Any:
        if text in WORDS:
            return WORDS[text]
        strict = self._release.is_strict
        if _NON_FINITE.fullmatch(text):
            return Deferred({"$float": text.lower().replace(".", "").lstrip("+")})
        if _INTEGER.fullmatch(text) and re.search("[xob]", text):
            if len(text) > 250 or (strict and not re.match("0[xo]", text)):
                return text
            number = float(int(text, 0))
        elif (_CORE_FLOAT if strict else _FLOAT).fullmatch(text):
            number = float(text)
        else:
            return text
        if not math.isfinite(number):
            return text
        return int(number) if number.is_integer() and abs(number) < 1e21 else number

    def _tagged_collection(self, value: Any, event: Any, key: str | None) -> Any:
        if event.tag not in ("!", CORE + ("seq" if isinstance(value, Seq) else "map")):
            self._refuse_tag(event)
        return value

    def _refuse_tag(self, event: Any) -> None:
        tag = event.tag.replace(CORE, "!!")
        hint = (
            "write `!!js` and then the expression, as quoted text"
            if tag.endswith("js")
            else "remove the tag"
        )
        self._report(f"dsh refuses {tag} here", self._origin(event), hint)
