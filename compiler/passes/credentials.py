"""Literal credentials: a warning for a run, and an error for whatever is kept or shipped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tackroom.runtime.credentials import could_be_secret, is_credential
from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, parse_path

from ..model.diagnostics import Diagnostic
from ..model.layers import Layer
from ..model.lock import LockedPlugin
from ..model.origins import Origin
from ..model.values import Map, Secret, Seq, find_secrets
from .outcome import Outcome
from .rows import Row, RowLog

CODE = "LITERAL_CREDENTIAL"
_SHORTEST_COPY = 8


def check_credentials(layers: Iterable[Layer], outcome: Outcome, hint: str) -> Iterator[Diagnostic]:
    """Report each one, even if a later layer overrides it: the lock keeps overridden values."""
    origins = [origin for layer in layers for origin in layer.secrets]
    origins += [
        edit.origin
        for row in outcome.rows.values()
        for edit in row.edits
        if edit.op == "default" and any(find_secrets(edit.value))
    ]
    for origin in origins:
        message = "a credential is written out here, and cannot be locked or built"
        way_out = "write `${NAME}`, and set that variable" if origin.source.is_of_setup else hint
        yield Diagnostic(CODE, message, origin, way_out, severity="warning")


def declared_keys(plugins: Iterable[LockedPlugin]) -> frozenset[str]:
    """The last step of each key that a plugin declares under `credentials`."""
    return frozenset(str(parse_path(key)[-1]) for plugin in plugins for key in plugin.credentials)


def mark_credentials(
    layers: Sequence[Layer], plugins: Mapping[str, LockedPlugin], earlier: Iterable[RowLog] = ()
) -> list[Layer]:
    """Mark what a reader could not: literals under declared keys, and copies of a credential.

    The entries change in place, before anything else has seen them. `earlier` are a lock's rows.
    """
    declared: dict[str, set[FieldPath]] = defaultdict(set)

    def note(row_id: str, plugin: object) -> None:
        if isinstance(plugin, str) and plugin in plugins:
            declared[row_id].update(map(parse_path, plugins[plugin].credentials))

    for log in earlier:
        row = Row(log.id)
        row.edits += log.edits
        for name in row.plugins_ever:
            note(log.id, name)
    keys, marked = declared_keys(plugins.values()), []
    for layer in layers:
        layer.source.credential_keys = keys
        found = layer.source.marked  # It grows, as another profile may share the layer.
        for entry in _entries(layer.entries):
            note(entry["id"], entry.get("name"))
            note(entry["id"], entry.get("use"))
            if declared[entry["id"]]:
                found += _mark_declared(entry, declared[entry["id"]], layer)
        if layer.source.secrets:
            _mark_copies(layer)
        marked.append(layer._replace(secrets=[*layer.secrets, *found]))
    return marked


def screened(value: Any, key: str | None, vouched: Collection[str] = ()) -> Any:
    """A copy for reports, in which credentials are masked, as keys too. `key` is the value's."""
    if isinstance(value, Deferred):
        if "default" not in value:
            return value
        return Deferred({**value, "default": screened(value["default"], key, vouched)})
    if isinstance(value, Map):
        mapping = Map()
        for name, item in value.items():
            is_secret = name not in vouched and is_credential(None, name)
            mapping.put("***" if is_secret else name, screened(item, name, vouched), value.at[name])
        return mapping
    if isinstance(value, Seq):
        items = Seq()
        for item, origin in zip(value, value.at, strict=True):
            items.add(screened(item, None, vouched), origin)
        return items
    is_secret = type(value) is str and value not in vouched and is_credential(key, value)
    return Secret(value) if is_secret else value


def _entries(items: Any) -> Iterator[Map]:
    """Each entry and each inserted row that has an id, inside groups too."""
    for item in items if isinstance(items, Seq) else ():
        if isinstance(item, Map):
            if isinstance(item.get("id"), str):
                yield item
            yield from _entries(item.get("insert"))
            yield from _entries(item.get("config") if item.get("group") else None)


def _literals(entry: Map) -> Iterator[tuple[FieldPath, Any, Any, Origin]]:
    """Each scalar that an entry gives a config: its path, its holder, its key there, its place."""

    def walk(holder: Any, key: Any, path: FieldPath, origin: Origin) -> Iterator[Any]:
        value = holder[key]
        if isinstance(value, Deferred):
            if "default" in value:
                yield from walk(value, "default", path, origin)
        elif isinstance(value, Map | Seq):
            for step in list(value) if isinstance(value, Map) else range(len(value)):
                yield from walk(value, step, (*path, step), value.at[step])  # type: ignore
        else:
            yield path, holder, key, origin

    for op in ("config", "merge", "drop", "append"):
        if op in entry and not entry.get("group"):
            yield from walk(entry, op, (), entry.at[op])
    field = entry.get("set")
    if isinstance(field, dict) and not isinstance(field, Map) and "path" in field:
        yield from walk(field, "value", parse_path(field["path"])[1:], entry.at["set"])


def _mark_declared(entry: Map, keys: set[FieldPath], layer: Layer) -> Iterator[Origin]:
    reported = {found.origin for found in layer.diagnostics}
    for path, holder, key, origin in _literals(entry):
        is_declared = any(path[: len(declared)] == declared for declared in keys)
        if not is_declared or type(holder[key]) not in (str, int):
            continue
        text = str(holder[key])
        if could_be_secret(text) and text not in layer.source.vouched:
            holder[key] = Secret(text)
            layer.source.secrets.append(text)
            if origin not in reported:
                yield origin.of_value()


def _mark_copies(layer: Layer) -> None:
    """An anchor may hold a credential under an ordinary key. It is reported where it is used."""
    secrets = {text for text in layer.source.secrets if len(text) >= _SHORTEST_COPY}
    for entry in _entries(layer.entries):
        for _, holder, key, _ in _literals(entry):
            if type(holder[key]) is str and holder[key] in secrets:
                holder[key] = Secret(holder[key])
