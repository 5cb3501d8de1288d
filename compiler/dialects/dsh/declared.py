"""What a plugin's code says of itself. The records are plain, so that the cache can hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict


class Mention(NamedTuple):
    """A name in a file, at an offset in bytes. `certain` is false if the code may not get there."""

    name: str
    path: str
    offset: int
    certain: bool = True


class Shape(TypedDict, total=False):
    """A schemastery schema. One without a `kind` could not be read, and takes anything."""

    kind: str
    required: bool
    has_default: bool
    min: float  # Of a "number", or of the length of a "string".
    max: float
    step: float
    pattern: str  # A regular expression as JavaScript writes it; empty if it could not be read.
    value: Any  # Of a "const".
    keys: dict[str, "Shape"]  # Of an "object", which `has_more` if they could not all be read.
    has_more: bool
    parts: list["Shape"]  # The choices of a "union", or what an "array" or a "dict" holds.


class Reading(NamedTuple):
    """Each of `unread` names a thing that could not be read. If `is_open`, it may offer anything.

    `offers` are reached from the plugin's start. `hints` are other services that its package
    provides somewhere. `uses` are what it reads from its context at every start.

    Three things stop dsh from loading it: `faults` in what it exports, `lacks`, which are imports
    that Node would not find, and `absent`, which are names that an imported module lacks.
    """

    needs: Sequence[Mention] = ()
    offers: Sequence[Mention] = ()
    hints: Sequence[Mention] = ()
    uses: Sequence[Mention] = ()
    unread: Sequence[Mention] = ()
    faults: Sequence[Mention] = ()
    lacks: Sequence[Mention] = ()
    absent: Sequence[Mention] = ()
    is_open: bool = False
    needs_are_keys: bool = False
    config: Shape | None = None
