"""Works out what an expression is, as far as constants, imports and simple functions tell."""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial

from tree_sitter import Node

from . import schemas
from .scopes import Class, Function, Instance, Rules, Scope
from .syntax import (
    CLASSES,
    FUNCTIONS,
    OutOfTimeError,
    UnreadableError,
    field,
    has_word,
    parts,
    statements_of,
)
from .values import (
    FOREIGN,
    MAX_ITEMS,
    UNDEFINED,
    UNKNOWN,
    Context,
    Either,
    Record,
    Regex,
    Schema,
    Special,
    Text,
    Value,
    choices,
    either,
    known,
    once,
)

MAX_STEPS = 500_000
_MAX_CALLS = 8  # One inside the other.
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}
_MINIFIED = {"!0": True, "!1": False, "void 0": UNDEFINED}
_OWN_METHODS = frozenset({"provide", "plugin", "inject", "effect", "reflect", "registry", "loader"})
_DERIVING = frozenset({"extend", "isolate", "intercept"})

Importer = Callable[[str, str, str], Value]  # From a name, a file and "import" or "require".


class Evaluator:
    def __init__(self, importer: Importer, deadline: float) -> None:
        self.rules = Rules(self.evaluate, self.member)
        self._importer, self._deadline = importer, deadline
        self._steps = self._depth = 0

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise UnreadableError("it is too large to follow")
        if self._steps % 256 == 0 and time.monotonic() > self._deadline:
            raise OutOfTimeError("reading it takes too long")

    def evaluate(self, node: Node, scope: Scope) -> Value:
        self.step()
        if node.id not in scope.made:
            scope.made[node.id] = self._evaluate(node, scope)
        found = scope.made[node.id]
        if found is UNKNOWN and node.type == "member_expression":
            del scope.made[node.id]  # A field may yet be stored.
        return found

    def _evaluate(self, node: Node, scope: Scope) -> Value:
        text = scope.syntax.text
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                return scope.get(text(node))
            case "this":
                return scope.this
            case "string" | "template_string":
                return self._text(node, scope)
            case "number":
                digits = text(node).replace("_", "")
                is_decimal = re.fullmatch(r"(0|[1-9]\d*)?(\.\d*)?(e[+-]?\d+)?", digits)
                return float(digits) if is_decimal else UNKNOWN
            case "regex":
                return Regex(text(node))
            case "array":
                return self.items(node, scope)
            case "object":
                return self._object(node, scope)
            case "parenthesized_expression" | "sequence_expression" | "await_expression":
                return self.evaluate(parts(node)[-1], scope)
            case "assignment_expression":
                return self.evaluate(field(node, "right"), scope)
            case "member_expression" | "subscript_expression":
                return self._access(node, scope)
            case "ternary_expression":
                branches = (field(node, "consequence"), field(node, "alternative"))
                return either(self.evaluate(branch, scope) for branch in branches)
            case "binary_expression":
                return self._binary(node, scope)
            case "unary_expression":
                return self._unary(node, scope)
            case "call_expression":
                return self._call(node, scope)
            case "new_expression":
                made_by = self.evaluate(field(node, "constructor"), scope)
                if isinstance(made_by, Class):
                    return Instance(made_by)
                return FOREIGN if made_by is FOREIGN else UNKNOWN
            case kind if kind in FUNCTIONS:
                return Function(node, scope)
            case kind if kind in CLASSES:
                return self._class(node, scope)
        return _CONSTANTS.get(node.type, UNKNOWN)

    def member(self, value: Value, key: str) -> Value:
        match value:
            case Either():
                return either(self.member(each, key) for each in value.choices)
            case Record():
                return value.get(key)
            case Function():
                return value.statics.get(key)
            case Class():
                found = value.statics.get(key)
                if found is not UNDEFINED or key in value.statics.entries:
                    return found
                base = self.base_of(value)
                is_root = base is UNDEFINED or base is Special.SERVICE or base is FOREIGN
                return UNDEFINED if is_root else self.member(base, key)
            case Instance():
                return value.fields.get(key) or self.method(value, value.made_by, key)
            case Context():
                return _part_of(value, key)
        return FOREIGN if value is FOREIGN else UNKNOWN

    def base_of(self, made: Class) -> Value:
        self.step()
        return made.base()

    def method(self, instance: Value, start: Value, key: str) -> Value:
        """A member of an instance, sought from the class `start` upwards."""
        while isinstance(start, Class):
            if node := start.members.get(key):
                if node.type == "method_definition":
                    is_getter = has_word(node, "get") or has_word(node, "set")
                    return UNKNOWN if is_getter else Function(node, start.scope, instance, start)
                value = node.child_by_field_name("value")
                if value is None or value.type not in (*FUNCTIONS, "new_expression"):
                    return UNKNOWN
                return self.evaluate(value, field_scope(start, instance))
            start = self.base_of(start)
        return UNKNOWN

    def items(self, node: Node, scope: Scope) -> list[Value]:
        """Of an array or a call. A spread that cannot be read counts as one unknown item."""
        found: list[Value] = []
        for part in parts(node):
            if part.type == "spread_element":
                spread = self.evaluate(parts(part)[0], scope)
                found += spread if isinstance(spread, list) else [UNKNOWN]
            else:
                found.append(self.evaluate(part, scope))
            if len(found) > MAX_ITEMS:
                return [UNKNOWN]
        return found

    def _text(self, node: Node, scope: Scope) -> Value:
        pieces = []
        for part in parts(node):
            if part.type == "string_fragment":
                pieces.append(scope.syntax.text(part))
                continue
            inner = parts(part)
            value = self.evaluate(inner[-1], scope) if inner else UNKNOWN
            if not isinstance(value, Text):
                return UNKNOWN
            pieces.append(value.value)
        return _text_at("".join(pieces), node, scope)

    def _unary(self, node: Node, scope: Scope) -> Value:
        if field(node, "operator").type != "-":
            return _MINIFIED.get(scope.syntax.text(node), UNKNOWN)
        value = self.evaluate(field(node, "argument"), scope)
        return -value if isinstance(value, float) else UNKNOWN

    def _binary(self, node: Node, scope: Scope) -> Value:
        operator = field(node, "operator").type
        if operator not in ("*", "+", "??", "||", "&&"):
            return UNKNOWN
        left = self.evaluate(field(node, "left"), scope)
        right = self.evaluate(field(node, "right"), scope)
        if operator == "*":
            return left * right if isinstance(left, float) and isinstance(right, float) else UNKNOWN
        if operator == "+":
            are_texts = isinstance(left, Text) and isinstance(right, Text)
            return _text_at(left.value + right.value, node, scope) if are_texts else UNKNOWN
        if operator != "&&" and (left is UNDEFINED or left is None):
            return right
        return left if operator == "??" and isinstance(left, Text) else either([left, right])

    def _access(self, node: Node, scope: Scope) -> Value:
        holder = field(node, "object")
        key = self._key(node.child_by_field_name("property") or field(node, "index"), scope)
        if holder.type == "super" and scope.owner and key:
            return self.method(scope.this, self.base_of(scope.owner), key)
        value = self.evaluate(holder, scope)
        if key is not None:
            return self.member(value, key)
        if isinstance(value, Record) and not value.has_more:
            return either(value.get(name) for name in value.entries)
        if isinstance(value, list):
            return either(value)
        return FOREIGN if value is FOREIGN else UNKNOWN

    def _key(self, node: Node, scope: Scope) -> str | None:
        if node.type.endswith("property_identifier"):
            return scope.syntax.text(node)
        is_computed = node.type == "computed_property_name"
        value = self.evaluate(parts(node)[0] if is_computed else node, scope)
        return value.value if isinstance(value, Text) else None

    def _object(self, node: Node, scope: Scope) -> Record:
        record = Record({})
        for part in parts(node):
            if part.type == "spread_element":
                _spread(record, self.evaluate(parts(part)[0], scope))
                continue
            name = part.child_by_field_name("key") or part.child_by_field_name("name") or part
            key = self._key(name, scope)
            if key is None:
                record.has_more = True
                continue
            record.places[key] = scope.syntax.path, name.start_byte
            if part.type != "method_definition":
                value = part.child_by_field_name("value") or part
                record.entries[key] = once(partial(self.evaluate, value, scope))
            else:
                method = UNKNOWN if has_word(part, "get") else Function(part, scope, record)
                record.entries[key] = known(method)
        return record

    def _class(self, node: Node, outer: Scope) -> Class:
        scope = outer.inner(node)
        made = scope.this = Class(node, scope)
        if name := node.child_by_field_name("name"):
            scope.given[scope.syntax.text(name)] = known(made)
        for part in parts(node):
            if part.type == "class_heritage":
                made.base = once(partial(self.evaluate, parts(part)[0], outer))
        for member in parts(field(node, "body")):
            if member.type == "class_static_block":
                self._static_block(made, field(member, "body"))
                continue
            name = member.child_by_field_name("name") or field(member, "property")
            key = self._key(name, outer) or scope.syntax.text(name)
            value = member.child_by_field_name("value")
            if has_word(member, "static get") or (has_word(member, "static") and _gets(member)):
                getter = Function(member, scope, made)
                made.statics.entries[key] = once(partial(self._result, getter, []))
            elif not has_word(member, "static"):
                made.members[key] = member
            elif member.type == "method_definition":
                made.statics.entries[key] = known(Function(member, scope, made))
            elif value:
                made.statics.entries[key] = once(partial(self.evaluate, value, scope))
            else:
                made.statics.entries[key] = known(UNDEFINED)
        return made

    def _static_block(self, made: Class, body: Node) -> None:
        """TypeScript writes a static field as `static { this.key = value }`."""
        scope = made.scope.inner(body)
        for statement in statements_of(body, "expression_statement"):
            assignment = parts(statement)[0]
            if assignment.type != "assignment_expression":
                continue
            target = re.fullmatch(r"this\.(\w+)", scope.syntax.text(field(assignment, "left")))
            if target:
                value = once(partial(self.evaluate, field(assignment, "right"), scope))
                is_certain = statement.parent == body
                made.statics.entries[target[1]] = value if is_certain else known(UNKNOWN)

    def _call(self, node: Node, scope: Scope) -> Value:
        callee, listed = field(node, "function"), field(node, "arguments")
        if listed.type != "arguments":
            return UNKNOWN
        arguments = self.items(listed, scope)
        first = arguments[0] if arguments else UNDEFINED
        name = scope.syntax.text(callee) if callee.end_byte - callee.start_byte < 30 else ""
        if name in ("import", "require"):
            if not isinstance(first, Text):
                return UNKNOWN
            return self._importer(first.value, scope.syntax.path, name)
        if name in ("Object.freeze", "Object.seal"):
            return first
        if callee.type == "member_expression":
            holder = self.evaluate(field(callee, "object"), scope)
            method = scope.syntax.text(field(callee, "property"))
            if holder is Special.SCHEMASTERY:
                return Schema(schemas.make(method, arguments))
            if isinstance(holder, Schema):
                return Schema(schemas.refine(holder.shape, method, arguments))
            if isinstance(holder, Context) and not holder.path and method in _DERIVING:
                return Context(derived=True)
            if isinstance(holder, Context) and method == "get" and isinstance(first, Text):
                return _part_of(holder, first.value)
        target = self.evaluate(callee, scope)
        if isinstance(target, Function):
            return self._result(target, arguments)
        is_foreign = target is FOREIGN or isinstance(target, Context)
        return FOREIGN if is_foreign and not name.startswith(("Object.", "Reflect.")) else UNKNOWN

    def _result(self, function: Function, arguments: Sequence[Value]) -> Value:
        """What a function returns, if it does so in one place."""
        if self._depth >= _MAX_CALLS:
            return UNKNOWN
        scope, body = function.enter(arguments), field(function.node, "body")
        if body.type == "statement_block":
            returns = list(statements_of(body, "return_statement"))
            if len(returns) != 1 or returns[0].parent != body or not parts(returns[0]):
                return UNKNOWN
            scope, body = scope.inner(body), parts(returns[0])[0]
        self._depth += 1
        try:
            return self.evaluate(body, scope)
        finally:
            self._depth -= 1


def field_scope(made_by: Class, instance: Value) -> Scope:
    """Where an instance's fields get their first values."""
    scope = made_by.scope.inner(made_by.node)
    scope.this, scope.owner = instance, made_by
    return scope


def _gets(member: Node) -> bool:
    return member.type == "method_definition" and has_word(member, "get")


def _text_at(value: str, node: Node, scope: Scope) -> Value:
    return Text(value, scope.syntax.path, node.start_byte) if len(value) <= MAX_ITEMS else UNKNOWN


def _spread(record: Record, value: Value) -> None:
    """What cannot be read may replace any key that is there already."""
    if not isinstance(value, Record) or value.has_more:
        record.entries, record.has_more = dict.fromkeys(record.entries, known(UNKNOWN)), True
    if isinstance(value, Record):
        record.entries |= value.entries
        record.places |= value.places
    else:
        others = [each for each in choices(value) if isinstance(each, Record)]
        record.entries |= {key: known(UNKNOWN) for each in others for key in each.entries}


def _part_of(context: Context, key: str) -> Value:
    """Only the parts through which a service can be provided are told apart."""
    if key == "root" and not context.path:
        return context._replace(is_rows_own=False)
    if context.path in ("reflect", "registry") and key in _OWN_METHODS:
        return context._replace(path=key)
    if (context.path, key) == ("loader", "create"):
        return context._replace(path="create")
    return context._replace(path=key) if not context.path and key in _OWN_METHODS else FOREIGN
