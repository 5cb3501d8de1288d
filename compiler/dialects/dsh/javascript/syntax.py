"""One parsed file, and questions about its tree that need no values."""

import time
from collections.abc import Iterator
from functools import cached_property

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

FUNCTIONS = frozenset(
    {
        "arrow_function",
        "function_declaration",
        "function_expression",
        "generator_function",
        "generator_function_declaration",
        "method_definition",
    }
)
CLASSES = frozenset({"class", "class_declaration"})

_LANGUAGE = Language(tree_sitter_javascript.language())
_CHUNK = 16384
_QUERY = Query(
    _LANGUAGE,
    """
    (assignment_expression left: (_) @written)
    (augmented_assignment_expression left: (_) @written)
    (update_expression argument: (_) @written)
    (unary_expression "delete" argument: (_) @written)
    (call_expression function: [(member_expression) (super) (import)] @called)
    (new_expression arguments: (arguments . [(identifier) (member_expression)])) @made
    (call_expression function: (identifier) @called (#eq? @called "require"))
    (call_expression
      function: (identifier) @helper (#match? @helper "^_+(publicField|defineProperty)")
      arguments: (arguments . (identifier) @written))
    """,
)
_MUTATORS = frozenset({"push", "pop", "shift", "unshift", "splice", "set"})
_DEFINERS = frozenset({"Object.assign", "Object.defineProperty", "Object.defineProperties"})


class UnreadableError(Exception):
    """The reading cannot go on. The text says why."""


class OutOfTimeError(UnreadableError):
    """Unlike other faults, this one may not recur."""


class Syntax:
    def __init__(self, path: str, data: bytes, deadline: float) -> None:
        def feed(offset: int, _: object) -> bytes:
            return data[offset : offset + _CHUNK] if time.monotonic() < deadline else b""

        self.path, self._data = path, data
        self.root = Parser(_LANGUAGE).parse(feed).root_node
        if time.monotonic() >= deadline:
            raise OutOfTimeError("reading it takes too long")

    def text(self, node: Node) -> str:
        return self._data[node.start_byte : node.end_byte].decode(errors="replace")

    @cached_property
    def _captures(self) -> dict[str, list[Node]]:
        found = QueryCursor(_QUERY).captures(self.root)
        return {name: sorted(found[name], key=lambda node: node.start_byte) for name in found}

    def calls(self, *names: str) -> Iterator[Node]:
        """Each call of a method with one of these names, or of `super`, `import` or `require`."""
        for callee in self._captures.get("called", ()):
            last = callee.child_by_field_name("property") or callee
            if self.text(last) in names and callee.parent:
                yield callee.parent

    def constructions(self) -> list[Node]:
        """Each `new` whose first argument is a variable or a field, as a context would be."""
        return self._captures.get("made", [])

    @cached_property
    def writes(self) -> dict[str, list[Node]]:
        """For each variable, the places that change it, or something in it."""
        targets = list(self._captures.get("written", ()))
        for call in self.calls(*_MUTATORS):
            targets.append(field(call, "function"))
        for call in self.calls("assign", "defineProperty", "defineProperties"):
            if self.text(field(call, "function")) in _DEFINERS:
                targets += parts(field(call, "arguments"))[:1]
        found: dict[str, list[Node]] = {}
        for target in targets:
            base = target
            while base.type in ("member_expression", "subscript_expression"):
                base = field(base, "object")
            for name in names_in(base):
                found.setdefault(self.text(name), []).append(target)
        return found


def field(node: Node, name: str) -> Node:
    """A part that the grammar requires."""
    found = node.child_by_field_name(name)
    if found is None:
        raise UnreadableError(f"it has a form of {node.type} that tackroom does not know")
    return found


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def has_word(node: Node, word: str) -> bool:
    return any(child.type == word for child in node.children)


def names_in(pattern: Node) -> Iterator[Node]:
    """The variables that a pattern binds."""
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield pattern
    elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
        yield from names_in(field(pattern, "left"))
    elif pattern.type == "pair_pattern":
        yield from names_in(field(pattern, "value"))
    elif pattern.type in ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters"):
        for part in parts(pattern):
            yield from names_in(part)


def parameters(function: Node) -> list[Node]:
    single = function.child_by_field_name("parameter")
    return [single] if single else parts(field(function, "parameters"))


def statements_of(node: Node, kind: str) -> Iterator[Node]:
    """The statements of one kind in a body, at any depth, but not in the functions inside it."""
    for child in node.named_children:
        if child.type == kind:
            yield child
        elif child.type.endswith(("_statement", "_block", "_clause")) or "switch" in child.type:
            yield from statements_of(child, kind)
