"""Annotations, the JSON that a row gives them, and what the plugin receives.

Only what 0.1.0 had is imported here, so that `UNCHANGED` can be run against that release too.
"""

import collections
import dataclasses
import datetime
import enum
import re
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from pathlib import Path, PurePath
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict

import attrs

from tackroom.runtime import JsonObject

HOME = Path.home()
T = typing.TypeVar("T")
Port = NewType("Port", int)
Json = typing.Union[int, list["Json"]]  # noqa: UP007


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    LOW = 1


class Mode(enum.StrEnum):
    FAST = "fast"


class Name(str):
    pass


class Names(list[str]):
    pass


@attrs.frozen
class Server:
    url: str
    root: Path | None = None
    tags: list[str] = attrs.Factory(list)


@attrs.frozen
class Command:
    argv: tuple[str, ...]


@attrs.frozen
class Node:
    name: "str"
    below: "list[Node]" = attrs.Factory(list)


@attrs.frozen
class Box(Generic[T]):
    item: T


@attrs.frozen
class Private:
    _token: str = "none"
    limit: int = attrs.field(default=1, alias="max")


@attrs.frozen
class Unresolved:
    when: "Absent"  # noqa: F821


@dataclasses.dataclass
class Point:
    x: int
    y: "float" = 0


@dataclasses.dataclass
class Foreign:
    when: "Absent"  # noqa: F821


class Mount(NamedTuple):
    name: str
    path: "Path" = Path("/")


class Limits(TypedDict):
    root: Path
    depth: NotRequired[int]


@attrs.frozen
class Converted:
    port: int = attrs.field(default=0, converter=int)
    level: Level = attrs.field(default="low", converter=lambda name: Level[name.upper()])
    words: list[str] = attrs.field(default="", converter=str.split)
    names: list[Path] = attrs.field(factory=list, converter=lambda paths: [p.name for p in paths])
    point: Point = attrs.field(default={"x": 0}, converter=lambda fields: Point(**fields))
    server: Server | None = attrs.field(default=None, converter=lambda given: given and given.url)


Untyped = attrs.make_class("Untyped", ["anything"])
Pair = collections.namedtuple("Pair", "left right")

# (annotation, JSON, what the plugin gets)
UNCHANGED = [
    (str, "a", "a"),
    (int, 1, 1),
    (float, 1, 1),
    (float, 1.5, 1.5),
    (bool, False, False),
    (Path, "~/a", HOME / "a"),
    (Path | None, "a", Path("a")),
    (typing.Optional[Path], "~", HOME),  # noqa: UP045
    (str | Path, "~", "~"),
    (Path | str, "~", "~"),
    (int | str, "1", "1"),
    (float | bool, True, True),
    (str | list[str], "ab", "ab"),
    (str | list[str] | None, ["a"], ["a"]),
    (Literal["a", 1], 1, 1),
    (Port, 80, 80),
    (typing.Final[int], 1, 1),
    (Annotated[int, "ms"], 1, 1),
    (Annotated[int, {"unit": "ms"}], 1, 1),
    (Any, {"a": [1]}, {"a": [1]}),
    (object, [1], [1]),
    (dict, {"a": [1]}, {"a": [1]}),
    (JsonObject, {"a": [1]}, {"a": [1]}),
    (Mapping[str, Mapping[str, list[Path]]], {"a": {"b": ["~"]}}, {"a": {"b": [HOME]}}),
    (dict[int, Path], {"404": "a"}, {"404": Path("a")}),
    (collections.OrderedDict[str, int], {"a": 1}, {"a": 1}),
    (collections.defaultdict[str, list[int]], {"a": [1]}, {"a": [1]}),
    (collections.Counter[str], {"a": 1}, {"a": 1}),
    (list, [1, "a"], [1, "a"]),
    (typing.List, [1], [1]),  # noqa: UP006
    (list[Path], ["~", None], [HOME, None]),
    (Sequence, [1], [1]),
    (Sequence[Path], ["a"], [Path("a")]),
    (typing.Sequence[str], ["a"], ["a"]),
    (Iterable[Path], ["a"], [Path("a")]),
    (Collection[Server], [{"url": "u"}], [Server("u")]),
    (tuple[Path, ...], ["a"], (Path("a"),)),
    (tuple[int, int], [1, 2], (1, 2)),
    (Server, {"url": "u", "root": "~"}, Server("u", HOME)),
    (dict[str, Server], {"a": {"url": "u"}}, {"a": Server("u")}),
    (Node, {"name": "a", "below": [{"name": "b"}]}, Node("a", [Node("b")])),
    (Box, {"item": [1]}, Box([1])),
    (Untyped, {"anything": [1]}, Untyped([1])),
    (Private, {}, Private()),
    (Converted, {"port": "80", "level": "low"}, Converted(port=80)),
    (Converted, {"words": "a b", "point": {"x": 1}}, Converted(words="a b", point={"x": 1})),
    (Converted, {"names": ["a/b"]}, Converted(names=[Path("b")])),
    (Converted, {"server": {"url": "u"}}, Converted(server=Server("u"))),
    *((kind, None, None) for kind in (str, int, Path, Server, Colour, list[str], Sequence[str])),
    *((kind, None, None) for kind in (dict[str, int], Literal["a"], int | str, Point, Mount)),
    # Types that cattrs does not know, or cannot read.
    (bytes, "a", "a"),
    (Name, "a", "a"),
    (Names, ["a"], ["a"]),
    (Pair, [1, 2], [1, 2]),
    (PurePath, "a", "a"),
    (re.Pattern[str], "a+", "a+"),
    (list[datetime.date], ["2025-01-01"], ["2025-01-01"]),
    (datetime.timedelta | None, 5, 5),
    (Callable[[], None], "a:b", "a:b"),
    (T, 1, 1),
    (Json, [[[1]]], [[[1]]]),
    (Foreign, {"when": 1}, {"when": 1}),
    (list[Unresolved], [], []),
    (Unresolved | None, None, None),
]

CONVERTED = [
    (int, 6e4, 60000),  # JSON has one kind of number, and a schema's `integer` accepts this one.
    (list[int | str], [2.0], [2]),
    (typing.Literal[1, 2], 2.0, 2),
    (enum.Enum("Level", {"LOW": 1}), 1.0, enum.Enum("Level", {"LOW": 1}).LOW),
    (Colour, "red", Colour.RED),
    (Level, 1, Level.LOW),
    (Mode, "fast", Mode.FAST),
    (Literal[Colour.RED], "red", Colour.RED),
    (dict[Colour, int], {"red": 1}, {Colour.RED: 1}),
    (set[int], [1], {1}),
    (frozenset[Path], ["~"], frozenset({HOME})),
    (Set[str], ["a"], frozenset({"a"})),
    (tuple, [1], (1,)),
    (tuple[str, Path], ["a", "~"], ("a", HOME)),
    (Annotated[Path, "folder"], "~", HOME),
    (Point, {"x": 1, "y": 2.5}, Point(1, 2.5)),
    (Mount, {"name": "a", "path": "~"}, Mount("a", HOME)),
    (Mount, ["a"], Mount("a")),
    (Limits, {"root": "~"}, {"root": HOME}),
    (Box[Path], {"item": "a"}, Box(Path("a"))),
    (Private, {"token": "t", "max": 2}, Private("t", 2)),
    (Path | list[Path], ["a"], [Path("a")]),
    (Colour | int, "red", Colour.RED),
    (Server | Command, {"argv": ["a"]}, Command(("a",))),
    (str | Server | Point | None, {"x": 1}, Point(1)),
]

# (annotation, JSON, what the error says after the field's path)
REFUSED = [
    (bool, "false", " must be true or false"),
    (bool, 0, " must be true or false"),
    (int, 1.5, " must be a whole number"),
    (int, "1", " must be a whole number"),
    (int, True, " must be a whole number"),
    (float, "1.5", " must be a number"),
    (float, True, " must be a number"),
    (str, 1, " must be a string"),
    (Port, "hunter2", " must be a whole number"),
    (Path, 1, " must be a path, as a string"),
    (Colour, "hunter2", " must be one of 'red'"),
    (Level, True, " must be one of 1"),
    (Literal[1, "a"], True, " must be one of 1, 'a'"),
    (list[str], "hunter2", " must be a list"),
    (Sequence[str], "hunter2", " must be a list"),
    (set[str], {"a": "hunter2"}, " must be a list"),
    (tuple[str, ...], "hunter2", " must be a list"),
    (tuple[str, str], "ab", " must be a list of length 2"),
    (tuple[str, str], ["hunter2"], " must be a list of length 2"),
    (tuple[str, int], ["a", "hunter2"], "[1] must be a whole number"),
    (dict, [["a", "hunter2"]], " must be a mapping"),
    (dict[str, list[int]], {"a.b": [1, "hunter2"]}, '."a.b"[1] must be a whole number'),
    (int | list[int], "hunter2", " must be a whole number or a list"),
    (int | None, "hunter2", " must be a whole number or null"),
    (Server, "hunter2", " must be a mapping"),
    (Server, {}, ".url is missing"),
    (Server, {"url": "u", "key": "hunter2"}, ".key is not a field of Server"),
    (Server | Command, {"argv": "hunter2"}, ".argv must be a list"),
    (Point, {"x": 1, "z": "hunter2"}, ".z is not a field of Point"),
    (Mount, {"name": "a", "z": "hunter2"}, ".z is not a field of Mount"),
    (Mount, ["a", "b", "hunter2"], " must be a list of at most 2 items"),
    (Limits, {"root": "a", "z": "hunter2"}, ".z is not a field of Limits"),
    (Limits, {"root": "a", "depth": "hunter2"}, ".depth must be a whole number"),
    (Limits, {}, ".root is missing"),
]
