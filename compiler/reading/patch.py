"""Patch files and `--set` options, read into layers of well-formed entries."""

import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.credentials import is_credential, is_password
from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, format_path, freeze, parse_path

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.layers import Layer
from ..model.origins import Origin, SourceFile
from ..model.values import KINDS, Map, Secret, Seq, follow
from .scalars import core_scalar
from .shapes import as_diagnostic, describe, file_schema, find_faults
from .yaml12 import MAX_DEPTH, Reader

_SETTABLE = ("config", "disabled", "bind", "use", "remove")
_BESIDE_REMOVE = {"id", "name", "remove", "optional"}
_SET_EXAMPLE = "write ROW.config.key=VALUE, such as --set model.config.model=deepseek-v4-pro"


def read_patch(source: SourceFile, *, is_locked: bool = False) -> Layer:
    """A patch that `is_locked` keeps its keys as they are written, since its lock has them so."""
    reader, entries = Reader(source, references=True, check_keys=not is_locked), Seq()
    faults: list[Diagnostic] = []
    try:
        document = reader.read()
    except DiagnosticError as error:
        faults += error.diagnostics
    else:
        if document is not None:
            entries, faults = _sound_entries(document, source)
    return Layer(source, entries, [*reader.diagnostics, *faults], reader.secrets, reader.paths)


def read_set(name: str, text: str) -> Layer:
    """Read `ROW.field=VALUE`. A VALUE that starts with a bracket, quote or `!` is YAML."""
    source = SourceFile(name, "--set", text)
    origin = Origin(source, 1, 1)
    reader = Reader(source, references=True, check_keys=True)

    def layer(entries: Seq, *faults: Diagnostic) -> Layer:
        return Layer(source, entries, [*reader.diagnostics, *faults], reader.secrets, reader.paths)

    try:
        row, path, offset = _set_target(text)
        value = _set_value(reader, offset, str(path[-1]))
    except ValueError as error:
        return layer(Seq(), Diagnostic("SYNTAX", str(error), origin, _SET_EXAMPLE))
    except DiagnosticError as error:
        return layer(Seq(), *error.diagnostics)
    if path[0] not in _SETTABLE:
        hint = suggest(path[0], _SETTABLE, f"write {row}.config.{format_path(path)}=...")
        message = f"a row has no field {path[0]!r}"
        return layer(Seq(), Diagnostic("UNKNOWN_KEY", message, origin, hint))
    entry = _set_entry(row, path, value, origin._replace(value=(1, offset + 1)))
    entries, faults = _sound_entries(entry, source)
    return layer(entries, *faults)


def _set_target(text: str) -> tuple[str, FieldPath, int]:
    """The row and field that a `--set` names, and where its value starts."""
    target = re.match(r'((?:[^="]|"[^"]*")*)=', text)
    steps = parse_path(target[1]) if target else ()
    if not target or len(steps) < 2:
        raise ValueError("--set needs a row, a field and a value")
    row, path = str(steps[0]), steps[1:]
    if len(path) > MAX_DEPTH or text != freeze(text):
        raise ValueError(f"--set needs valid UTF-8, and a path of at most {MAX_DEPTH} steps")
    if any(is_credential(None, str(step)) for step in steps):
        raise ValueError("--set has a credential where a key belongs")
    if reserved := [step for step in path if step in KINDS]:
        raise ValueError(f"the key {reserved[0]!r} is reserved; write a tag, as in `!env NAME`")
    return row, path, target.end()


def _set_value(reader: Reader, offset: int, key: str) -> Any:
    text = reader.source.text[offset:]
    value: Any = text
    if text.startswith(("[", "{", "!", '"', "'")):
        value = reader.read(" " * offset + text)  # Padded, so that columns are those of the flag.
    elif text and not (text.isdecimal() and is_password(key)):
        value = core_scalar(text)
    if type(value) is str and not text.startswith("!plain") and is_credential(key, value):
        reader.source.secrets.append(value)
        reader.secrets.append(Origin(reader.source, 1, offset + 1))
        return Secret(value)
    return value


def _set_entry(row: str, path: FieldPath, value: Any, origin: Origin) -> Seq:
    entry, entries = Map(), Seq()
    entry.put("id", row, origin._replace(value=None))
    if path[0] == "config" and len(path) > 1:
        entry.put("set", SetField(path=format_path(path), value=value), origin)
    else:
        for step in reversed(path[1:]):
            inner = Map()
            inner.put(str(step), value, origin)
            value = inner
        entry.put(str(path[0]), value, origin)
    entries.add(entry, origin)
    return entries


class SetField(dict[str, Any]):
    """The `path` and `value` of a `--set`."""


def _sound_entries(document: Any, source: SourceFile) -> tuple[Seq, list[Diagnostic]]:
    """The entries that can be applied, and what is wrong with the others."""
    start = Origin(source, 1, 1)
    entries, faults = Seq(), _drop_malformed(document, start)
    has_malformed = bool(faults)
    if isinstance(document, Deferred):
        faults += _literal({"patch": document}, {"patch": start})
    if not isinstance(document, Seq):
        return entries, faults
    for entry, origin in zip(document, document.at, strict=True):
        if isinstance(entry, Deferred):
            faults += _literal({"entry": entry}, {"entry": origin})
        elif isinstance(entry, Map):
            faults += _literal(entry, entry.at)
            is_remnant = has_malformed and len(entry) < 2 and not entry.keys() & {"id", "insert"}
            if is_remnant:  # Its keys were dropped and reported, so its lack of an id is no news.
                continue
            if fault := _check_entry(entry, origin):
                faults.append(fault)
            else:
                entries.add(entry, origin)
    return entries, faults


def _drop_malformed(document: Any, start: Origin) -> list[Diagnostic]:
    """Report what breaks the patch schema and drop just that, so that the rest is still checked."""
    found = []
    for fault in find_faults(file_schema("patch"), document, start, "a patch"):
        if isinstance(follow(document, fault.path, start)[0], SetField):
            continue
        found.append(as_diagnostic(fault))
        holder, _ = follow(document, fault.path[:-1], start)
        if fault.path and isinstance(holder, Map):
            holder.pop(str(fault.path[-1]), None)
        elif fault.path and isinstance(holder, Seq):
            holder[int(fault.path[-1])] = None
    return found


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


def _check_entry(entry: Map, origin: Origin) -> Diagnostic | None:
    """What is wrong with an entry as a whole."""
    if "insert" in entry:
        if extra := [key for key in entry if key not in ("id", "insert", "optional", "name")]:
            message = f"`{extra[0]}` cannot stand beside `insert`"
            hint = "indent it under the row that it belongs to, or give it an entry of its own"
            return Diagnostic("INVALID_VALUE", message, entry.at[extra[0]], hint)
    elif "id" not in entry:
        hint = "name a row with `id`, or add rows with `insert`"
        return Diagnostic("INVALID_VALUE", "the entry names no row", origin, hint)
    elif entry.get("remove") and (extra := sorted(entry.keys() - _BESIDE_REMOVE)):
        message = f"`{extra[0]}` has no effect beside `remove`"
        return Diagnostic("INVALID_VALUE", message, entry.at[extra[0]], "keep one of the two")
    return None
