"""Plain JSON values: freezing, canonical text, digests and field paths."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

JsonObject = Mapping[str, Any]
FieldPath = tuple[str | int, ...]

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BARE_KEY = re.compile(r"[^\s.\[\]\"=]+")
_STEP = re.compile(r'\.?([^.\[\]"=]+)|\[(\d+)\]|\.?("(?:[^"\\]|\\.)*")')
_set_item = dict.__setitem__
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("logged values are immutable; make a copy with {**value} or [*value]")


class FrozenDict(dict[str, Any]):
    """A dict that cannot change, and that `json` still encodes at full speed."""

    __slots__ = ("__weakref__",)
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class FrozenList(list[Any]):
    """A list that cannot change."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def freeze(value: Any) -> Any:
    """Copy plain JSON into an immutable form, replacing lone surrogates.

    Raises `ValueError` for anything that JSON cannot hold.
    """
    try:
        return _freeze(value)
    except RecursionError:
        raise ValueError("the value is cyclic or nested too deeply") from None


def _freeze(value: Any) -> Any:
    """Every event passes here, so the common cases come first and make no further calls."""
    kind = type(value)
    if kind is dict:
        frozen = FrozenDict(value)
        for key, item in value.items():
            if type(key) is not str or not key.isascii():
                break  # The general case below mends or refuses this key.
            item_kind = type(item)
            if item_kind is not int and not (item_kind is str and item.isascii()):
                _set_item(frozen, key, _freeze(item))
        else:
            return frozen
    elif kind is list:
        return FrozenList(map(_freeze, value))
    elif (
        kind is int
        or kind is FrozenDict
        or value is None
        or kind is bool
        or kind is FrozenList
        or (kind is str and value.isascii())
    ):
        return value
    if isinstance(value, Mapping):
        return FrozenDict({_key(key): _freeze(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return FrozenList(map(_freeze, value))
    if isinstance(value, str):
        return _replace_surrogates(str(value))
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError(f"{value if kind is float else kind.__name__} is not plain JSON")


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise ValueError(f"the key {key!r} is not a string")
    return key if key.isascii() else _replace_surrogates(key)


def _replace_surrogates(text: str) -> str:
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def canonical(value: object) -> bytes:
    """The one spelling of a value that digests are taken over."""
    return _CANONICAL.encode(value).encode()


def sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def short(digest: str) -> str:
    """The first digits of a digest, as messages show it."""
    return digest.removeprefix("sha256:")[:12]


def printable(text: str) -> str:
    """Escape what would steer a terminal. Tabs and newlines stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def format_path(path: Iterable[str | int]) -> str:
    """Spell a path as `config.roots[0]`, quoting a key that holds a dot or a space."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            key = step if _BARE_KEY.fullmatch(step) else json.dumps(step, ensure_ascii=False)
            text += f".{key}" if text else key
    return text


def parse_path(text: str) -> FieldPath:
    """Undo `format_path`. Raises `ValueError` for text that is no path."""
    path: list[str | int] = []
    position = 0
    while position < len(text) or not path:
        found = _STEP.match(text, position)
        if not found:
            raise ValueError(f"{text!r} is not a field path such as config.limit")
        key, index, quoted = found.groups()
        if key:
            path.append(key)
        elif index:
            path.append(int(index))
        else:
            path.append(json.loads(quoted))
        position = found.end()
    return tuple(path)


def first_difference(left: Any, right: Any, path: FieldPath = ()) -> FieldPath | None:
    """The path of the first place where two JSON values differ, or None if they are equal."""
    if left is right:
        return None
    steps: Iterable[Any]
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        steps, shared = {**left, **right}, left.keys() & right.keys()
    elif _is_list(left) and _is_list(right):
        steps, shared = range(max(len(left), len(right))), set(range(min(len(left), len(right))))
    else:
        same = left == right and isinstance(left, bool) == isinstance(right, bool)
        return None if same else path
    for step in steps:
        if step not in shared:
            return (*path, step)
        found = first_difference(left[step], right[step], (*path, step))
        if found is not None:
            return found
    return None


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)
