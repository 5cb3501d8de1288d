"""Values that are known only at boot, such as `{"$env": "NAME"}`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import TackroomError
from ..validation import Validator
from ..values import FieldPath, JsonObject

KINDS = ("$env", "$home", "$cwd", "$path", "$secret")


def kind_of(value: object, kinds: Sequence[str] = KINDS) -> str | None:
    """The reserved key that makes this value a reference, if it is one."""
    if isinstance(value, dict):
        for kind in kinds:
            if kind in value:
                return kind
    return None


def find_references(
    value: Any, path: FieldPath = (), kinds: Sequence[str] = KINDS
) -> Iterator[tuple[FieldPath, JsonObject]]:
    if kind_of(value, kinds):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from find_references(item, (*path, key), kinds)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_references(item, (*path, index), kinds)


def read_variable(name: str, text: str, schema: JsonObject) -> Any:
    """Give a variable's text the type that its field wants. Errors never quote the text."""
    validator = Validator(schema)
    candidates: list[Any] = [text]
    if schema.get("type") != "string":
        try:
            parsed = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            pass
        else:
            candidates.insert(1 if "string" in schema.get("type", "string") else 0, parsed)
    for candidate in candidates:
        if not validator.faults(candidate):
            return candidate
    rules = json.dumps({key: rule for key, rule in schema.items() if key != "$defs"})
    fault = f"must be {schema['x-form']}" if "x-form" in schema else f"does not fit {rules}"
    raise TackroomError("INVALID_CONFIG", f"${name} {fault}", f"correct ${name}")
