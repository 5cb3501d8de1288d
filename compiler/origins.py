"""Values that know where they were written."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tackroom.runtime.manifest.references import kind_of
from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath

MISSING: Any = object()
MASK = {"$secret": "masked"}


class Source:
    """One text, and the layer that it belongs to.

    `label` names it on any machine, and goes in the lock. `path` opens it on this one.
    `shown` is whichever of the two suits a person.
    """

    def __init__(
        self, layer: str, label: str, text: str = "", path: str = "", shown: str = ""
    ) -> None:
        self.layer, self.label, self.text = layer, label, text
        self.path = path or label
        self.shown = shown or self.path
        self.secrets: list[str] = []  # Masked wherever a line is shown.

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class Origin(NamedTuple):
    """A place, counted from 1. For a mapping's entry it is the key's, and `value` its scalar's."""

    source: Source
    line: int | None = None
    column: int | None = None
    value: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.source.label}:{self.line}" if self.line else self.source.label

    @property
    def layer(self) -> str:
        return self.source.layer

    @property
    def place(self) -> str:
        """The file and line, for a person."""
        located = self.line and not self.source.label.startswith("--")
        return f"{self.source.shown}:{self.line}" if located else self.source.shown

    def of_value(self) -> "Origin":
        return Origin(self.source, *self.value) if self.value else self

    def to_json(self) -> dict[str, Any]:
        return {"layer": self.layer, "file": self.source.path, "line": self.line}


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


class Secret(str):
    """A literal credential. It validates as the text it is, and `plain` masks it."""

    __slots__ = ()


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
        yield path, value[:]
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_secrets(item, (*path, step))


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
        items += [located(item, origin) for item in value]
        items.at = [origin] * len(value)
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
