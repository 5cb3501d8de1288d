"""Variables, and the functions, classes and instances that close over them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from tree_sitter import Node

from .syntax import CLASSES, FUNCTIONS, Syntax, field, names_in, parameters, parts, statements_of
from .values import FOREIGN, UNDEFINED, UNKNOWN, Lazy, Record, Schema, Special, Value, known, once

_VARIABLES = ("lexical_declaration", "variable_declaration")
_GLOBALS = {
    "undefined": UNDEFINED,
    "String": Special.STRING,
    "Number": Special.NUMBER,
    "Boolean": Special.BOOLEAN,
}


class Rules(NamedTuple):
    """What a scope asks of the evaluator: an expression's value, and a value's member."""

    evaluate: Callable[[Node, "Scope"], Value]
    member: Callable[[Value, str], Value]


class Scope:
    """The variables of a file, a call or a block. Each is evaluated when it is first used."""

    def __init__(
        self, node: Node, syntax: Syntax, rules: Rules, parent: "Scope | None" = None
    ) -> None:
        self.node, self.syntax, self._rules, self._parent = node, syntax, rules, parent
        self.this: Value = parent.this if parent else UNKNOWN
        self.owner: Class | None = parent.owner if parent else None
        self.given: dict[str, Lazy] = {}  # Parameters and imports.
        self.made: dict[int, Value] = {}  # By node, so that an object has one identity.
        self._values: dict[str, Lazy] = {}

    def inner(self, node: Node) -> "Scope":
        return Scope(node, self.syntax, self._rules, self)

    def get(self, name: str) -> Value:
        if name not in self._values:
            first = self._declared.get(name) or self.given.get(name)
            if first is None and self._parent:
                return self._parent.get(name)
            if first is None:
                return _GLOBALS.get(name, FOREIGN)
            self._values[name] = once(partial(self._after_writes, name, first))
        return self._values[name]()

    def bind(self, pattern: Node, value: Lazy, into: dict[str, Lazy]) -> None:
        """Give each variable of a pattern its part of a value."""
        text = self.syntax.text
        if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            into[text(pattern)] = value
        elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
            self.bind(field(pattern, "left"), partial(self._or_default, value, pattern), into)
        elif pattern.type == "object_pattern":
            for part in parts(pattern):
                key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
                member = partial(self._member, value, text(key))
                is_plain = key.type.endswith(("identifier", "identifier_pattern"))
                target = part.child_by_field_name("value") or part
                self.bind(target, member if is_plain else known(UNKNOWN), into)
        else:
            into.update({text(name): known(UNKNOWN) for name in names_in(pattern)})

    def _member(self, value: Lazy, key: str) -> Value:
        return self._rules.member(value(), key)

    def _or_default(self, value: Lazy, pattern: Node) -> Value:
        found = value()
        return self._rules.evaluate(field(pattern, "right"), self) if found is UNDEFINED else found

    @cached_property
    def _declared(self) -> dict[str, Lazy]:
        found: dict[str, Lazy] = {}
        for pattern, value in _declarations(self.node):
            lazy = once(partial(self._rules.evaluate, value, self)) if value else known(UNKNOWN)
            self.bind(pattern, lazy, found)
        return found

    def _after_writes(self, name: str, first: Lazy) -> Value:
        """`name.key = value` as a statement of this scope is followed. Other changes are not."""
        writes = [each for each in self.syntax.writes.get(name, ()) if self._reaches(name, each)]
        namespaces = {each: _namespace_at(each, self.syntax) for each in writes}
        plain = [each for each in writes if not namespaces[each]]
        if any(each.type.endswith("pattern") or _is_assigned(each) for each in plain):
            return UNKNOWN
        value = first()
        holder = value.statics if isinstance(value, Function | Class) else value
        if not isinstance(holder, Record):
            return UNKNOWN if writes and isinstance(value, list | Schema) else value
        for target in writes:
            if function := namespaces[target]:
                self._merge(holder, function)
            else:
                self._write(holder, target)
        return value

    def _merge(self, holder: Record, function: Node) -> None:
        """Follow what the function of a namespace stores in its parameter."""
        parameter = self.syntax.text(parameters(function)[0])
        body = Function(function, self).enter([holder]).inner(field(function, "body"))
        for target in self.syntax.writes.get(parameter, ()):
            if body.node.start_byte <= target.start_byte < body.node.end_byte:
                body._write(holder, target)

    def _write(self, holder: Record, target: Node) -> None:
        if defined := _field_defined_at(target, self.node):
            quoted, given = defined
            evaluated = once(partial(self._rules.evaluate, given, self))
            holder.entries[self.syntax.text(quoted)[1:-1]] = evaluated
            return
        step = target
        while (inner := step.child_by_field_name("object")) and inner.type != "identifier":
            step = inner
        if step.type != "member_expression":
            holder.entries, holder.has_more = dict.fromkeys(holder.entries, known(UNKNOWN)), True
            holder.places = {}
            return
        key, value = self.syntax.text(field(step, "property")), known(UNKNOWN)
        assignment = target.parent
        if step == target and assignment and assignment.type == "assignment_expression":
            statement = assignment.parent
            if statement and statement.parent == self.node:
                value = once(partial(self._rules.evaluate, field(assignment, "right"), self))
        elif step == target and assignment and assignment.type == "call_expression":
            return  # A method of the object's own, which is only named like an array's.
        holder.entries[key] = value
        holder.places.pop(key, None)

    def _reaches(self, name: str, place: Node) -> bool:
        """Whether `name` means this scope's variable at a place."""
        if not self.node.start_byte <= place.start_byte < self.node.end_byte:
            return False
        around = place.parent
        while around and around != self.node:
            patterns = parameters(around) if around.type in FUNCTIONS else []
            patterns += [pattern for pattern, _ in _declarations(around)]
            if any(self.syntax.text(n) == name for each in patterns for n in names_in(each)):
                return False
            around = around.parent
        return True


def _field_defined_at(target: Node, block: Node) -> tuple[Node, Node] | None:
    """A bundler writes a static field as the statement `__publicField(Class, "key", value)`."""
    listed = target.parent
    call = listed.parent if listed and listed.type == "arguments" else None
    if not (listed and call and call.parent and call.parent.parent == block):
        return None
    arguments = parts(listed)
    is_helper = field(call, "function").type == "identifier"
    if is_helper and len(arguments) == 3 and arguments[1].type == "string":
        return arguments[1], arguments[2]
    return None


def _namespace_at(target: Node, syntax: Syntax) -> Node | None:
    """TypeScript adds a namespace to a class by `(function (A) { ... })(A || (A = {}))`."""
    listed: Node | None = target
    for _ in range(4):
        listed = listed and listed.parent
    if not listed or listed.type != "arguments" or not listed.parent:
        return None
    name, callee = syntax.text(target), listed.prev_named_sibling
    if not callee or "".join(syntax.text(listed).split()) != f"({name}||({name}={{}}))":
        return None
    function = parts(callee)[0] if callee.type == "parenthesized_expression" else callee
    return function if function.type in FUNCTIONS and parameters(function) else None


def _is_assigned(target: Node) -> bool:
    """Whether a variable itself gets a new value, as opposed to being handed to `Object.assign`."""
    return target.type == "identifier" and not (target.parent and target.parent.type == "arguments")


def _declarations(block: Node) -> Iterator[tuple[Node, Node | None]]:
    """Each pattern that a block declares, with the expression that gives its value."""
    if block.type not in ("program", "statement_block", "switch_case", "switch_default"):
        return
    if block.type == "program" or (block.parent and block.parent.type in FUNCTIONS):
        for hoisted in statements_of(block, "variable_declaration"):
            yield from ((field(each, "name"), None) for each in parts(hoisted))
    for statement in block.named_children:
        declared = statement.child_by_field_name("declaration") or statement
        if declared.type in _VARIABLES:
            for each in parts(declared):
                yield field(each, "name"), each.child_by_field_name("value")
        elif declared.type in FUNCTIONS | CLASSES:
            yield field(declared, "name"), declared


class Function:
    """`this` and `owner` are set for a method that was taken from its object."""

    def __init__(
        self, node: Node, scope: Scope, this: Value = UNKNOWN, owner: "Class | None" = None
    ) -> None:
        self.node, self.scope, self.this, self.owner = node, scope, this, owner
        self.statics = Record({})

    def enter(self, arguments: Sequence[Value], rest: Value = UNDEFINED) -> Scope:
        """The scope of one call. `rest` stands for each argument that is not given."""
        scope = self.scope.inner(self.node)
        if self.node.type != "arrow_function":
            scope.this, scope.owner = self.this, self.owner
        scope.given["arguments"] = known(list(arguments))
        for index, pattern in enumerate(parameters(self.node)):
            if pattern.type == "rest_pattern":
                scope.bind(parts(pattern)[0], known(list(arguments[index:])), scope.given)
            else:
                value = arguments[index] if index < len(arguments) else rest
                scope.bind(pattern, known(value), scope.given)
        return scope


class Class:
    """`members` are those of its instances, by name. A computed name is kept as it is written."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self.node, self.scope = node, scope
        self.base: Lazy = known(UNDEFINED)
        self.statics = Record({})
        self.members: dict[str, Node] = {}


class Instance:
    """`fields` are what its methods were seen to store in it."""

    def __init__(self, made_by: Class) -> None:
        self.made_by = made_by
        self.fields: dict[str, Value] = {}
