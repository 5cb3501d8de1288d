"""Gives a row's config the type that its plugin's annotation names.

The config has passed its schema already, so a misfit means that the schema and the class disagree.
"""

import contextlib
import functools
import types
import typing
from collections import abc
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import cattrs
from cattrs import cols

from ..errors import TackroomError
from ..structuring import (
    Convert,
    is_collection,
    is_record,
    is_union,
    misfits,
    or_null,
    origin_of,
    record_hook,
    strict_converter,
    union_hook,
)
from ..values import JsonObject


def typed_config(config: JsonObject, kind: Any) -> Any:
    """Convert a config, or name each field that does not fit its annotation."""
    try:
        return _converter().structure(config, kind if _is_hashable(kind) else Any)
    except Exception as error:
        found = list(misfits(error, ("config",)))
    for misfit in found:
        if misfit.problem is None:
            raise misfit.error  # From the plugin's own validator or converter.
    hint = "make the plugin's annotations and its schema in bundle.yml agree"
    raise TackroomError("BOOT_FAILED", ", and ".join(map(str, found)), hint)


@functools.cache
def _converter() -> cattrs.Converter:
    converter = strict_converter(allow_null=True, unknown=lambda kind: _unchecked)
    strict_path = converter.get_structure_hook(Path)
    converter.register_structure_hook(
        Path, or_null(lambda value, kind: strict_path(value, kind).expanduser())
    )
    converter.register_structure_hook(bytes, _unchecked)  # JSON has none, so it gets the string.
    register = converter.register_structure_hook_factory
    # Where two of these apply, the later one wins.
    register(_is_custom_collection, lambda kind: _unchecked)
    register(_is_sequence, lambda kind: _hook_of(_as_list(kind), converter))
    register(_has_number_keys, lambda kind: _hook_of(_with_string_keys(kind), converter))
    register(is_union, lambda kind: or_null(union_hook(kind, converter)))
    register(is_record, lambda kind: or_null(_class_hook(kind, converter)))
    return converter


def _class_hook(kind: Any, converter: cattrs.Converter) -> Convert:
    """The hook of a class with fields, in which a type variable that is left open means `Any`."""
    origin = origin_of(kind)
    variables = getattr(origin, "__parameters__", ())
    if variables and kind is origin:
        kind = origin[tuple(Any for _ in variables)]
    if not attrs.has(origin):
        try:
            hints = typing.get_type_hints(origin, include_extras=True)
        except NameError:  # Such as a name that is imported only for the type checker.
            return _unchecked
        readable = all(map(_is_hashable, hints.values()))
        return record_hook(kind, converter) if readable else _unchecked

    @functools.cache
    def hook() -> Convert:
        fields = attrs.fields(attrs.resolve_types(origin))
        unchecked = {
            field.name: cattrs.override(struct_hook=_unchecked)
            for field in fields
            if field.converter or not _is_hashable(field.type)
        }
        return record_hook(kind, converter, _cattrs_use_alias=True, **unchecked)

    return lambda value, _: hook()(value, kind)


def _unchecked(value: Any, kind: Any) -> Any:
    """Build only the paths, attrs classes and tuples within a value, and leave the rest as JSON.

    This serves a type that cattrs does not know, and a field with an attrs `converter`, whose
    annotation describes what the converter returns and not what it is given.
    """
    arguments = typing.get_args(kind)
    if value is None:
        return None
    if is_union(kind):
        members = [member for member in arguments if member is not types.NoneType]
        return _unchecked(value, members[0]) if len(members) == 1 else value
    if kind is Path or (isinstance(kind, type) and attrs.has(kind)):
        return _converter().structure(value, kind)
    if arguments and isinstance(value, list):
        items = [_unchecked(item, arguments[0]) for item in value]
        return tuple(items) if origin_of(kind) is tuple else items
    if len(arguments) == 2 and isinstance(value, Mapping):
        return {key: _unchecked(item, arguments[1]) for key, item in value.items()}
    return value


def _hook_of(stand_in: Any, converter: cattrs.Converter) -> Convert:
    return lambda value, _: converter.structure(value, stand_in)


def _is_custom_collection(kind: Any) -> bool:
    """Such as a subclass of `list`, which cattrs would take for the class that it extends."""
    origin = origin_of(kind)
    extends_one = isinstance(origin, type) and issubclass(origin, list | tuple | set | frozenset)
    return extends_one and not is_collection(kind)


def _is_sequence(kind: Any) -> bool:
    """A `Sequence` gets a list, where cattrs would give it a tuple."""
    return origin_of(kind) is abc.Sequence


def _as_list(kind: Any) -> Any:
    return types.GenericAlias(list, typing.get_args(kind) or Any)


def _has_number_keys(kind: Any) -> bool:
    """JSON's keys are strings, and stay so in a mapping that is annotated with numbers as keys."""
    arguments = typing.get_args(kind)
    return cols.is_mapping(kind) and len(arguments) == 2 and arguments[0] in (int, float, bool)


def _with_string_keys(kind: Any) -> Any:
    return types.GenericAlias(dict, (str, typing.get_args(kind)[1]))


def _is_hashable(kind: Any) -> bool:
    """cattrs cannot look up an annotation such as `Annotated[int, {"unit": "ms"}]`."""
    with contextlib.suppress(TypeError):
        hash(kind)
        return True
    return False
