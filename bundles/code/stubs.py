"""Describes tools as typed Python. A schema may be anybody's, so whatever is odd becomes `Any`."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tackroom.runtime import printable
from tackroom.runtime.seams.tools import Tool

SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
MAX_DEPTH = 16
HEAD = """\
from typing import Any, Literal, NotRequired, TypedDict

class ToolCallError(Exception):
    tool: str
    code: str"""


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """Each name by its spelling in Python. A name that Python accepts is spelt as it is."""
    names = list(names)
    taken, spelt = set(names), {}
    for name in names:
        alias = name
        if not _is_plain(name):
            alias = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
            alias = alias if alias[:1].isalpha() else f"n{alias}"
            while alias in taken or not _is_plain(alias):
                alias += "_"
            taken.add(alias)
        spelt[alias] = name
    return spelt


def properties(schema: Any) -> Mapping[str, Any]:
    return dict(_part(schema, "properties", dict))


def render(tools: Sequence[Tool]) -> str:
    """A module of stubs for these tools, in their order."""
    types = _Types()
    aliases = identifiers(tool.name for tool in tools)
    methods = [_method(alias, tool, types) for alias, tool in zip(aliases, tools, strict=True)]
    body = "\n\n".join(methods) or "    ..."
    return "\n\n".join([HEAD, *types.classes, f"class Tools:\n{body}", "tools: Tools"])


def _method(alias: str, tool: Tool, types: "_Types") -> str:
    schema, title, lines = tool.parameters, _title(alias), []
    known, required = properties(schema), _part(schema, "required", list)
    spellings = identifiers(known)
    for spelling, name in spellings.items():
        kind = types.of(known[name], schema, title + _title(name))
        default = "" if name in required else " = ..."
        lines.append(f"{spelling}: {kind}{default},{_comment(known[name])}")
    lines = ["*,", *lines] if lines else []
    if schema.get("additionalProperties", "properties" not in schema):
        rest = "more"
        while rest in spellings:
            rest += "_"
        lines.append(f"**{rest}: Any,")
    listed = "\n        ".join(["", "self,", *lines]) + "\n    " if lines else "self"
    returns = types.of(tool.output, tool.output, f"{title}Result")
    about = tool.description if alias == tool.name else f"The tool {tool.name}. {tool.description}"
    return f"    async def {alias}({listed}) -> {returns}:\n{_docstring(about)}"


class _Types:
    """Spells schemas as annotations, and collects the classes that those name."""

    def __init__(self) -> None:
        self.classes: list[str] = []
        self._taken = {"Any", "Literal", "NotRequired", "TypedDict", "ToolCallError", "Tools"}
        self._spelt: dict[tuple[int, int], str] = {}

    def of(self, schema: Any, root: Any, title: str, depth: int = 0) -> str:
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return "Any"
        if (key := (id(root), id(schema))) not in self._spelt:
            self._spelt[key] = "Any"  # What a reference back to here finds meanwhile.
            options = dict.fromkeys(self._options(schema, root, title, depth + 1))
            self._spelt[key] = "Any" if "Any" in options else " | ".join(options)
        return self._spelt[key]

    def _options(self, schema: dict[str, Any], root: Any, title: str, depth: int) -> list[str]:
        values = [schema["const"]] if "const" in schema else _part(schema, "enum", list)
        if values and all(isinstance(value, str | int | None) for value in values):
            return [f"Literal[{', '.join(map(repr, values))}]"]
        if reference := _part(schema, "$ref", str):
            name = _title(reference.rpartition("/")[2])
            return [self.of(_follow(root, reference), root, name, depth)]
        every = _part(schema, "allOf", list)
        only = every if len(every) == 1 else []
        choices = _part(schema, "anyOf", list) or _part(schema, "oneOf", list) or only
        if choices and not properties(schema):
            return [self.of(choice, root, title, depth) for choice in choices]
        implied = "object" if properties(schema) else None
        kinds = _part(schema, "type", list) or [schema.get("type", implied)]
        return [self._kind(str(kind), schema, root, title, depth) for kind in kinds]

    def _kind(self, kind: str, schema: dict[str, Any], root: Any, title: str, depth: int) -> str:
        if kind == "array":
            return f"list[{self.of(schema.get('items'), root, f'{title}Item', depth)}]"
        if kind != "object":
            return SCALARS.get(kind, "Any")
        if not (known := properties(schema)):
            return f"dict[str, {self.of(schema.get('additionalProperties'), root, title, depth)}]"
        while title in self._taken or not _is_plain(title):
            title += "_"
        self._taken.add(title)
        self._spelt[id(root), id(schema)] = repr(title)  # A class may refer to itself.
        required, plain, lines = _part(schema, "required", list), all(map(_is_plain, known)), ""
        for name, field in known.items():
            held = self.of(field, root, title + _title(name), depth)
            held = held if name in required else f"NotRequired[{held}]"
            lines += f"\n    {name}: {held}" if plain else f"\n    {name!r}: {held},"
            lines += _comment(field)
        if plain:
            self.classes.append(f"class {title}(TypedDict):{lines}")
        else:
            self.classes.append(f"{title} = TypedDict({title!r}, {{{lines}\n}})")
        return title


def _is_plain(name: str) -> bool:
    reserved = keyword.iskeyword(name) or name == "self" or name.startswith("__")
    return name.isascii() and name.isidentifier() and not reserved


def _title(name: str) -> str:
    title = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", name))
    return title if title[:1].isalpha() else f"N{title}"


def _part(schema: Any, key: str, kind: type) -> Any:
    """A keyword's value, or an empty one if it is absent or of another kind."""
    value = schema.get(key) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else kind()


def _follow(root: Any, reference: str) -> Any:
    first, *steps = reference.split("/")
    found = None if first != "#" else root
    for step in steps:
        found = _part(found, step.replace("~1", "/").replace("~0", "~"), dict)
    return found


def _comment(schema: Any) -> str:
    notes = _part(schema, "description", str).split()
    if isinstance(schema, dict) and schema.get("default") is not None:
        notes.append(f"(default {schema['default']!r})")
    return f"  # {printable(' '.join(notes))}" if notes else ""


def _docstring(text: str) -> str:
    escaped = printable(text.strip().replace("\\", "\\\\"))
    escaped = re.sub(r'"(?="|\Z)', r'\\"', escaped)  # No run of quotes may end the string.
    return '        """' + escaped.replace("\n", "\n        ") + '"""'
