"""What an expression can be known to be without running it.

Numbers, booleans and `null` are Python's own, and an array is a list.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from ..declared import Shape

MAX_ITEMS = 1000  # Of an array, a text, or the choices of an `Either`.

Value = Any
Lazy = Callable[[], Value]


class Special(Enum):
    UNKNOWN = auto()
    UNDEFINED = auto()
    FOREIGN = auto()  # Node's or a service's. It mounts no plugin unless it is given the context.
    SERVICE = auto()  # The class that Cordis exports by that name.
    SCHEMASTERY = auto()
    STRING = auto()  # The global `String`, which schemastery takes for a schema.
    NUMBER = auto()
    BOOLEAN = auto()


UNKNOWN, UNDEFINED, FOREIGN = Special.UNKNOWN, Special.UNDEFINED, Special.FOREIGN


class Text(NamedTuple):
    value: str
    path: str
    offset: int


class Either(NamedTuple):
    choices: tuple[Value, ...]


class Context(NamedTuple):
    """A Cordis context, or with `path` a part of it.

    What a `derived` one provides may be isolated. `is_rows_own` is false for the root's context,
    and for that of a plugin which the row's plugin mounts.
    """

    path: str = ""
    derived: bool = False
    is_rows_own: bool = False


class Regex(NamedTuple):
    literal: str  # With its slashes and flags.


class Schema(NamedTuple):
    shape: Shape


class Record:
    """An object. If `has_more`, it may have keys beside `entries`.

    `places` has where each key was written, for the keys that it is sure to have.
    """

    def __init__(self, entries: dict[str, Lazy], *, has_more: bool = False) -> None:
        self.entries, self.has_more = entries, has_more
        self.places: dict[str, tuple[str, int]] = {}

    def get(self, key: str) -> Value:
        if key in self.entries:
            return self.entries[key]()
        return UNKNOWN if self.has_more else UNDEFINED


def known(value: Value) -> Lazy:
    return lambda: value


def once(compute: Lazy) -> Lazy:
    """Compute a value when it is first wanted. One that depends on itself is unknown."""
    kept: list[Value] = []

    def get() -> Value:
        if not kept:
            kept.append(UNKNOWN)
            kept[0] = compute()
        return kept[0]

    return get


def choices(value: Value) -> tuple[Value, ...]:
    return value.choices if isinstance(value, Either) else (value,)


def either(values: Iterable[Value]) -> Value:
    flat = {id(choice): choice for value in values for choice in choices(value)}
    if not flat or len(flat) > MAX_ITEMS:
        return UNKNOWN
    found = tuple(flat.values())
    return found[0] if len(found) == 1 else Either(found)
