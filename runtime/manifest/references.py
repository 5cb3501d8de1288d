"""Values that are known only at boot, such as `{"$env": "NAME"}`."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import TackroomError
from ..validation import Validator
from ..values import FieldPath, JsonObject

KINDS = ("$env", "$home", "$cwd", "$path", "$file", "$join", "$secret")
MAX_FILE_BYTES = 2**20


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


def find_simple_references(value: Any) -> Iterator[tuple[FieldPath, JsonObject]]:
    """Like `find_references`, but with the references inside a `$join` in its place."""
    for path, reference in find_references(value):
        for part in reference.get("$join", [reference]):
            if kind_of(part):
                yield path, part


def read_file(target: str, cwd: Path) -> str:
    """What a `$file` stands for: the text, without the line end that most tools add."""
    path = cwd / os.path.expanduser(target)
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            problem = "is no regular file of at most 1 MiB" if path.exists() else "does not exist"
        else:
            return path.read_text(encoding="utf-8-sig").rstrip("\n")
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except UnicodeDecodeError:
        problem = "is not UTF-8"
    raise TackroomError("MISSING_FILE", f"{path} {problem}", "mount the secret there")


def read_variable(name: str, text: str, schema: JsonObject) -> Any:
    """Give a text the type that its field wants. Errors say `name`, and never quote the text."""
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
    raise TackroomError("INVALID_CONFIG", f"{name} {fault}", f"correct {name}")
