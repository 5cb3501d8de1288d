"""JSON to typed values, through cattrs with its coercions turned off.

cattrs alone reads "false" as True, and a string as a list of characters. Here each of its hooks
first checks the JSON type of the value. No error quotes a value, since it may be a secret.
"""

import collections
import dataclasses
import enum
import functools
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import attrs
import cattrs
from cattrs import cols
from cattrs.gen import make_dict_structure_fn, typeddicts

from .values import FieldPath, format_path

Convert = Callable[[Any, Any], Any]  # A structure hook: from a value and its annotation.

_SCALARS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    bytes: "bytes",
    types.NoneType: "null",
}
_COLLECTIONS: dict[object, Callable[[list[Any]], object]] = {
    list: list,
    abc.MutableSequence: list,
    tuple: tuple,
    abc.Sequence: tuple,
    set: set,
    abc.MutableSet: set,
    frozenset: frozenset,
    abc.Set: frozenset,
    collections.deque: collections.deque,
}


class Mismatch(ValueError):
    """A value is not what its annotation asks for."""

    def __init__(self, expected: str) -> None:
        super().__init__(f"must be {expected}")
        self.expected = expected


class Misfit(NamedTuple):
    """One reason why a value could not be converted.

    `problem` is None if a class's own code raised `error`, whose text may then quote the value.
    """

    path: FieldPath
    problem: str | None
    error: BaseException

    def __str__(self) -> str:
        return f"{format_path(self.path) or 'the value'} {self.problem or 'is not valid'}"


def strict_converter(
    *, allow_null: bool = False, unknown: Callable[[Any], Convert] | None = None
) -> cattrs.Converter:
    """A new converter that coerces nothing and refuses unknown keys. `misfits` reads its errors.

    JSON has one kind of number. So an int is accepted for a float, and stays an int, and 2.0 gives
    the int 2. With `allow_null`, null gives None whatever the annotation. `unknown` makes the hook
    for a type that cattrs does not know, which is otherwise an error.
    """

    def fallback(kind: Any) -> Convert:
        if is_union(kind):
            return finished(union_hook(kind, converter))
        if unknown:
            return unknown(kind)
        raise cattrs.StructureHandlerNotFoundError(f"{kind!r} has no structure hook", kind)

    def finished(hook: Convert) -> Convert:
        return or_null(hook) if allow_null else hook

    def register(
        applies: Callable[[Any], bool], factory: Callable[[Any, cattrs.Converter], Convert]
    ) -> None:
        converter.register_structure_hook_factory(
            applies, lambda kind: finished(factory(kind, converter))
        )

    converter = cattrs.Converter(forbid_extra_keys=True, structure_fallback_factory=fallback)
    for scalar in _SCALARS:
        converter.register_structure_hook(scalar, finished(_scalar))
    converter.register_structure_hook(Path, finished(_path))
    converter.register_structure_hook(enum.Enum, finished(_member))
    converter.register_structure_hook_func(_is_literal, finished(_literal))
    # Where two of these apply, the later one wins.
    register(is_collection, _collection_hook)
    register(_is_fixed_tuple, _fixed_tuple_hook)
    register(cols.is_mapping, _mapping_hook)
    register(is_record, record_hook)
    return converter


def misfits(error: BaseException, path: FieldPath = ()) -> Iterator[Misfit]:
    """Each fault within an error that a strict converter raised, with its place below `path`."""
    match error:
        case cattrs.ClassValidationError():
            in_fields, in_whole = error.group_exceptions()
            for inner, field in in_fields:
                if isinstance(inner, KeyError):
                    yield Misfit((*path, field.name), "is missing", inner)
                else:
                    yield from misfits(inner, (*path, field.name))
            for inner in in_whole:
                yield from misfits(inner, path)
        case cattrs.IterableValidationError():
            in_items, in_whole = error.group_exceptions()
            for inner, item in in_items:
                yield from misfits(inner, (*path, item.index))
            for inner in in_whole:
                yield from misfits(inner, path)
        case cattrs.ForbiddenExtraKeysError():
            for key in sorted(error.extra_fields):
                yield Misfit((*path, key), f"is not a field of {error.cl.__name__}", error)
        case Mismatch():
            yield Misfit(path, str(error), error)
        case _:
            yield Misfit(path, None, error)


def or_null(hook: Convert) -> Convert:
    return lambda value, kind: None if value is None else hook(value, kind)


def origin_of(kind: Any) -> Any:
    """An annotation without its arguments: `list` for both `list[str]` and `list`."""
    return typing.get_origin(kind) or kind


def is_union(kind: Any) -> bool:
    return typing.get_origin(kind) in (typing.Union, types.UnionType)


def is_collection(kind: Any) -> bool:
    return origin_of(kind) in _COLLECTIONS


def is_record(kind: Any) -> bool:
    """Say whether this is an attrs class, a dataclass, a NamedTuple or a TypedDict."""
    origin = origin_of(kind)
    return isinstance(origin, type) and (
        attrs.has(origin)
        or dataclasses.is_dataclass(origin)
        or cols.is_namedtuple(origin)
        or _is_typed_dict(origin)
    )


def record_hook(kind: Any, converter: cattrs.Converter, **options: Any) -> Convert:
    """The hook of a class with fields. `options` go to cattrs' generator of such hooks."""
    origin = origin_of(kind)

    @functools.cache
    def generated() -> Convert:
        """Made at first use, so that a class may refer to itself, and an unused one is free."""
        if cols.is_namedtuple(origin):
            return cols.namedtuple_dict_structure_factory(origin, converter, True, True)
        if _is_typed_dict(origin):
            return typeddicts.make_dict_structure_fn(kind, converter, **options)
        return make_dict_structure_fn(kind, converter, **options)

    def convert(value: Any, _: Any) -> Any:
        if cols.is_namedtuple(origin) and isinstance(value, list | tuple):
            if len(value) > len(origin._fields):
                raise Mismatch(f"a list of at most {len(origin._fields)} items")
            value = dict(zip(origin._fields, value, strict=False))
        if not isinstance(value, Mapping):
            raise Mismatch("a mapping")
        return generated()(dict(value), kind)

    return convert


def union_hook(kind: Any, converter: cattrs.Converter) -> Convert:
    """Keep a scalar whose own type is in the union. Else give the first member that fits."""
    members = typing.get_args(kind)

    def convert(value: Any, _: Any) -> Any:
        if type(value) in _SCALARS and type(value) in members:
            return value
        expected: list[str] = []
        deeper: list[cattrs.BaseValidationError] = []
        for member in members:
            try:
                return converter.structure(value, member)
            except Mismatch as mismatch:
                expected.append(mismatch.expected)
            except cattrs.BaseValidationError as error:
                deeper.append(error)
        if deeper:  # The value has the shape of these members, so explain the nearest miss.
            raise min(deeper, key=lambda error: len(list(misfits(error))))
        raise Mismatch(" or ".join(dict.fromkeys(expected)))

    return convert


def _scalar(value: Any, kind: Any) -> Any:
    """cattrs sends subclasses here too, such as a `StrEnum`."""
    if issubclass(kind, enum.Enum):
        return _member(value, kind)
    scalar = next(base for base in kind.__mro__ if base in _SCALARS)
    if type(value) is scalar or (scalar is float and type(value) is int):
        return value
    if scalar is int and type(value) is float and value.is_integer():
        return int(value)
    raise Mismatch(_SCALARS[scalar])


def _json_type(value: object) -> type:
    """Numbers share one type, and `true` is not one of them."""
    return float if type(value) is int else type(value)


def _path(value: Any, kind: Any) -> Any:
    if not isinstance(value, str):
        raise Mismatch("a path, as a string")
    return kind(value)


def _member(value: Any, kind: Any) -> Any:
    values = [member.value for member in kind.__members__.values()]
    if _json_type(value) in map(_json_type, values):
        try:
            return kind(value)
        except ValueError:
            pass  # Its text quotes the value.
    raise Mismatch(_one_of(values))


def _is_literal(kind: Any) -> bool:
    return typing.get_origin(kind) is Literal


def _literal(value: Any, kind: Any) -> Any:
    choices = typing.get_args(kind)
    values = [choice.value if isinstance(choice, enum.Enum) else choice for choice in choices]
    for choice, written in zip(choices, values, strict=True):
        if _json_type(written) is _json_type(value) and written == value:
            return choice
    raise Mismatch(_one_of(values))


def _one_of(values: list[object]) -> str:
    return "one of " + ", ".join(map(repr, values))


def _collection_hook(kind: Any, converter: cattrs.Converter) -> Convert:
    collect = _COLLECTIONS[origin_of(kind)]
    as_list = types.GenericAlias(list, typing.get_args(kind)[:1] or Any)
    convert_items = cols.list_structure_factory(as_list, converter)  # type: ignore[arg-type]

    def convert(value: Any, _: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise Mismatch("a list")
        return collect(convert_items(value, as_list))

    return convert


def _is_fixed_tuple(kind: Any) -> bool:
    arguments = typing.get_args(kind)
    return typing.get_origin(kind) is tuple and bool(arguments) and arguments[-1] is not ...


def _fixed_tuple_hook(kind: Any, converter: cattrs.Converter) -> Convert:
    length = len(typing.get_args(kind))
    convert_items = converter.gen_structure_hetero_tuple(kind)

    def convert(value: Any, _: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != length:
            raise Mismatch(f"a list of length {length}")
        return convert_items(value, kind)

    return convert


def _mapping_hook(kind: Any, converter: cattrs.Converter) -> Convert:
    convert_items = cols.mapping_structure_factory(kind, converter)

    def convert(value: Any, _: Any) -> Any:
        if not isinstance(value, Mapping):
            raise Mismatch("a mapping")
        return convert_items(value, kind)

    return convert


def _is_typed_dict(origin: type) -> bool:
    """`typing.is_typeddict` misses the classes that `typing_extensions` makes."""
    return issubclass(origin, dict) and hasattr(origin, "__required_keys__")
