"""Holds a request to the type that a provider's own SDK gives it.

The SDKs type requests as TypedDicts, and check nothing at run time. pydantic would let unknown keys
through, and would never look inside an `Iterable`.
"""

import functools
import types
import typing
from collections.abc import Iterable

import typing_extensions


def misfits(value, expected, place="body"):
    """Each way in which a JSON value is not of a type."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return misfits(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return min((misfits(value, choice, place) for choice in arguments), key=len)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{place}: {value!r} is not one of {arguments}"]
    if expected in (object, typing.Any):
        return []
    if typing_extensions.is_typeddict(expected) and isinstance(value, dict):
        return _misfit_keys(value, expected, place)
    if origin is dict and isinstance(value, dict):
        return [m for k, item in value.items() for m in misfits(item, arguments[1], f"{place}.{k}")]
    if origin not in (None, dict) and issubclass(origin, Iterable) and isinstance(value, list):
        return [m for n, it in enumerate(value) for m in misfits(it, arguments[0], f"{place}[{n}]")]
    if type(value) is expected or (type(value), expected) == (int, float):
        return []
    return [f"{place}: a {type(value).__name__} is not a {getattr(expected, '__name__', expected)}"]


def _misfit_keys(value, expected, place):
    found, hints = [], _hints(expected)
    for key, hint in hints.items():
        if key in value:
            found += misfits(value[key], hint, f"{place}.{key}")
        elif typing.get_origin(hint) is typing.Required:
            found.append(f"{place}.{key}: missing")
    return found + [f"{place}.{key}: unknown parameter" for key in value if key not in hints]


@functools.cache
def _hints(typed_dict):
    return typing_extensions.get_type_hints(typed_dict, include_extras=True)
