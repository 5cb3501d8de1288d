"""Patch files and `--set` options, read into layers of well-formed entries."""

import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.manifest.references import KINDS
from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, format_path, freeze, parse_path

from ..diagnostics import Diagnostic, DiagnosticError, suggest
from ..origins import Map, Origin, Secret, Seq, Source, follow
from .credentials import is_credential, is_password
from .shapes import as_diagnostic, describe, file_schema, find_faults
from .yaml12 import MAX_DEPTH, Reader, core_scalar

_SETTABLE = ("config", "disabled", "bind", "use", "remove")
_SET_EXAMPLE = "write ROW.config.key=VALUE, such as --set model.config.model=deepseek-v4-pro"


class Layer:
    """One source's entries. What is malformed is in `diagnostics`, and not in `entries`.

    A `--set` of a config field is the entry `{id, set: {path, value}}`, which no file can hold.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.name = source, source.layer
        self.entries = Seq()
        self.diagnostics: list[Diagnostic] = []
        self.secrets: list[tuple[Secret, Origin]] = []
        self.paths: list[tuple[Deferred, Origin]] = []

    @property
    def is_late(self) -> bool:
        """Whether it comes after the profile's own patch, as home and CLI layers do."""
        return is_late(self.name)

    def read(self, reader: Reader) -> Any:
        try:
            return reader.read()
        finally:
            self.secrets, self.paths = reader.secrets, reader.paths
            self.diagnostics += reader.diagnostics


def is_late(layer: str) -> bool:
    return layer == "home" or layer.startswith("cli:")


def read_patch(source: Source) -> Layer:
    layer = Layer(source)
    try:
        document = layer.read(Reader(source, references=True))
    except DiagnosticError as error:
        layer.diagnostics += error.diagnostics
        return layer
    if document is not None:
        _keep_sound(layer, document)
    return layer


def read_set(name: str, text: str) -> Layer:
    """Read `ROW.field=VALUE`. A VALUE that starts with a bracket, quote or `!` is YAML."""
    layer = Layer(Source(name, "--set", text))
    origin = Origin(layer.source, 1, 1)
    try:
        target = re.match(r'((?:[^="]|"[^"]*")*)=', text)
        row, *rest = parse_path(target[1]) if target else ("",)
        if not target or not rest:
            raise ValueError("--set needs a row, a field and a value")
        if len(rest) > MAX_DEPTH or text != freeze(text):
            raise ValueError(f"--set needs valid UTF-8, and a path of at most {MAX_DEPTH} steps")
        if reserved := [step for step in rest if step in KINDS]:
            raise ValueError(f"the key {reserved[0]!r} is reserved; write a tag, as in `!env NAME`")
        value = _set_value(layer, text[target.end() :], str(rest[-1]), target.end())
    except ValueError as error:
        layer.diagnostics.append(Diagnostic("SYNTAX", str(error), origin, _SET_EXAMPLE))
        return layer
    except DiagnosticError as error:
        layer.diagnostics += error.diagnostics
        return layer
    if rest[0] not in _SETTABLE:
        hint = suggest(rest[0], _SETTABLE, f"write {row}.config.{format_path(rest)}=...")
        layer.diagnostics.append(
            Diagnostic("UNKNOWN_KEY", f"a row has no field {rest[0]!r}", origin, hint)
        )
        return layer
    at_value = origin._replace(value=(1, target.end() + 1))
    _keep_sound(layer, _set_entry(str(row), tuple(rest), value, at_value))
    return layer


def _set_value(layer: Layer, text: str, key: str, offset: int) -> Any:
    if text.startswith(("[", "{", "!", '"', "'")):
        padded = Source(layer.name, "--set", " " * offset + text)
        value = layer.read(Reader(padded, references=True))
        padded.text = layer.source.text
    else:
        value = core_scalar(text) if text and not (text.isdecimal() and is_password(key)) else text
    if type(value) is str and not text.startswith("!plain") and is_credential(key, value):
        layer.secrets.append((value := Secret(value), Origin(layer.source, 1, offset + 1)))
    return value


def _set_entry(row: str, path: FieldPath, value: Any, origin: Origin) -> Seq:
    entry, entries = Map(), Seq()
    entry.put("id", row, origin._replace(value=None))
    if path[0] == "config" and len(path) > 1:
        entry.put("set", SetField(path=format_path(path), value=value), origin)
    else:
        for step in reversed(path[1:]):
            (inner := Map()).put(str(step), value, origin)
            value = inner
        entry.put(str(path[0]), value, origin)
    entries.append(entry)
    entries.at.append(origin)
    return entries


class SetField(dict[str, Any]):
    """The `path` and `value` of a `--set`."""


def _keep_sound(layer: Layer, document: Any) -> None:
    """Report what breaks the patch schema and drop just that, so that the rest is still checked."""
    start = Origin(layer.source, 1, 1)
    faults = find_faults(file_schema("patch"), document, start, "a patch")
    for fault in faults:
        if isinstance(follow(document, fault.path, start)[0], SetField):
            continue
        layer.diagnostics.append(as_diagnostic(fault))
        holder, _ = follow(document, fault.path[:-1], start)
        if fault.path and isinstance(holder, Map):
            holder.pop(str(fault.path[-1]), None)
        elif fault.path and isinstance(holder, Seq):
            holder[int(fault.path[-1])] = None
    if isinstance(document, Deferred):
        layer.diagnostics += _literal({"patch": document}, {"patch": start})
    for entry, origin in zip(document, document.at, strict=True) if type(document) is Seq else ():
        if isinstance(entry, Deferred):
            layer.diagnostics += _literal({"entry": entry}, {"entry": origin})
        elif isinstance(entry, Map):
            layer.diagnostics += _literal(entry, entry.at)
            verdict = _check_entry(entry, origin, excused=bool(faults))
            if isinstance(verdict, Diagnostic):
                layer.diagnostics.append(verdict)
            elif verdict:
                layer.entries.append(entry)
                layer.entries.at.append(origin)


def _literal(holder: dict[str, Any], at: dict[str, Origin]) -> Iterator[Diagnostic]:
    """Report and drop references that stand where the compiler needs the value itself."""
    for key, value in list(holder.items()):
        if isinstance(value, Deferred):
            del holder[key]
            if value.get("$secret") != "invalid":
                message = (
                    f"`{key}` must be known at compile time, so it cannot be {describe(value)}"
                )
                hint = "a reference may stand only for a value inside `config`"
                yield Diagnostic("INVALID_VALUE", message, at[key].of_value(), hint)
        elif key == "bind" and isinstance(value, Map):
            yield from _literal(value, value.at)
        elif isinstance(value, Seq):
            for index, item in enumerate(value):
                if isinstance(item, Deferred):
                    value[index] = None
                    yield from _literal({key: item}, {key: value.at[index]})
                elif isinstance(item, Map):
                    yield from _literal(item, item.at)


def _check_entry(entry: Map, origin: Origin, excused: bool) -> Diagnostic | bool:
    """Say whether an entry can be applied, or what is wrong with it as a whole."""
    if "insert" in entry:
        if extra := [key for key in entry if key not in ("id", "insert", "optional", "name")]:
            message = f"`{extra[0]}` cannot stand beside `insert`"
            hint = "indent it under the row that it belongs to, or give it an entry of its own"
            return Diagnostic("INVALID_VALUE", message, entry.at[extra[0]], hint)
        return True
    if "id" not in entry:
        hint = "name a row with `id`, or add rows with `insert`"
        missing = Diagnostic("INVALID_VALUE", "the entry names no row", origin, hint)
        return False if excused and len(entry) < 2 else missing
    if entry.get("remove") and (extra := [*entry.keys() - {"id", "name", "remove", "optional"}]):
        message = f"`{min(extra)}` has no effect beside `remove`"
        return Diagnostic("INVALID_VALUE", message, entry.at[min(extra)], "keep one of the two")
    return True
