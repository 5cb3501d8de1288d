"""Values that know where they were written."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.manifest import references
from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, JsonObject

from .origins import Origin

MISSING: Any = object()
MASK = {"$secret": "masked"}

# Two values that only another program can boot: code that it evaluates, and infinity or NaN.
EXPRESSION, NON_FINITE = "$js", "$float"
KINDS = (*references.KINDS, EXPRESSION, NON_FINITE)


class Map(dict[str, Any]):
    """A mapping with the origin of each entry. Only an `owned` one may be changed in place."""

    __slots__ = ("at", "owned")

    def __init__(self) -> None:
        self.at: dict[str, Origin] = {}
        self.owned = False

    def put(self, key: str, value: object, origin: Origin) -> None:
        self[key], self.at[key] = value, origin


class Seq(list[Any]):
    """A list with the origin of each item."""

    __slots__ = ("at", "owned")

    def __init__(self) -> None:
        self.at: list[Origin] = []
        self.owned = False

    def add(self, item: object, origin: Origin) -> None:
        self.append(item)
        self.at.append(origin)


class Secret(str):
    """A literal credential. It validates as the text it is, and `plain` masks it."""

    __slots__ = ()


def kind_of(value: object) -> str | None:
    """The reserved key that makes this value a reference, if it is one."""
    return references.kind_of(value, KINDS)


def find_references(value: Any) -> Iterator[tuple[FieldPath, JsonObject]]:
    return references.find_references(value, kinds=KINDS)


def is_changeable_at_boot(reference: JsonObject) -> bool:
    """Say whether whoever starts the agent decides what a reference stands for."""
    parts = (part for part in reference.get("$join", [reference]) if isinstance(part, dict))
    return any(kind_of(part) in ("$env", "$file", EXPRESSION) for part in parts)


def plain(value: Any) -> Any:
    """Copy a value as ordinary JSON, without origins and without secrets."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return dict(MASK) if type(value) is Secret else value


def find_secrets(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Each literal credential, as ordinary text. That of an `!env` is its default."""
    if isinstance(value, Deferred):
        value = value.get("default")
    if isinstance(value, Secret):
        yield path, str(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from find_secrets(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_secrets(item, (*path, index))


def located(value: Any, origin: Origin) -> Any:
    """Give ordinary JSON one origin throughout."""
    if kind_of(value):
        return Deferred(value)
    if isinstance(value, dict):
        mapping = Map()
        for key, item in value.items():
            mapping.put(key, located(item, origin), origin)
        return mapping
    if isinstance(value, list):
        items = Seq()
        for item in value:
            items.add(located(item, origin), origin)
        return items
    return value


def follow(value: Any, path: FieldPath, origin: Origin) -> tuple[Any, Origin]:
    """The value at a path, or `MISSING`, with the origin of the last step that exists."""
    for step in path:
        in_map = isinstance(value, Map) and step in value
        if not in_map and not (isinstance(value, Seq) and step in range(len(value))):
            return MISSING, origin
        value, origin = value[step], value.at[step]
    return value, origin


def items_of(holder: Map, key: str) -> Iterator[tuple[Any, Origin]]:
    """The items of the list under a key, each with its origin. An absent list has none."""
    items = holder.get(key, Seq())
    return zip(items, items.at, strict=True)
