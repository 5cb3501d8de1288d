"""Follows a plugin's context from its start, to find the services that it provides."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tree_sitter import Node

from ..declared import Mention
from .evaluator import field_scope
from .modules import Modules
from .scopes import Class, Function, Instance, Scope
from .syntax import CLASSES, FUNCTIONS, field, has_word, names_in, parts, statements_of
from .values import (
    FOREIGN,
    UNDEFINED,
    UNKNOWN,
    Context,
    Record,
    Special,
    Text,
    Value,
    choices,
    either,
    known,
)

_MAX_DEPTH = 24
_BRANCHING = frozenset(
    {"if_statement", "switch_statement", "try_statement", "ternary_expression"}
    | {"for_statement", "while_statement", "do_statement", "binary_expression"}
    | {"augmented_assignment_expression", "labeled_statement"}
    | {"assignment_pattern", "object_assignment_pattern"}
)
_BLOCKS = ("statement_block", "switch_case", "switch_default")
_CONTAINER_METHODS = ("add", "delete", "get", "has", "set")  # They only keep what they are given.
ROWS_CONTEXT, _INNER_CONTEXT = Context(is_rows_own=True), Context()


class Site(NamedTuple):
    """A call, and whether every start of the plugin makes it."""

    node: Node
    scope: Scope
    certain: bool

    def doubted(self) -> "Site":
        return self._replace(certain=False)


class Trace:
    """`gaps` are the places where the context went out of sight. `visited` are all its calls.

    `uses` are the properties of the row's context that every start reads.
    """

    def __init__(self, modules: Modules) -> None:
        self.offers: list[Mention] = []
        self.uses: list[Mention] = []
        self.gaps: list[Mention] = []
        self.visited: set[tuple[str, int]] = set()
        self._modules, self._evaluator = modules, modules.evaluator
        self._seen: set[Hashable] = set()
        self._depth = 0

    def mount(self, plugin: Value, site: Site, context: Context = _INNER_CONTEXT) -> None:
        """Start a plugin as Cordis would."""
        arguments = [context, UNKNOWN]
        for each in choices(plugin):
            at = site if each is plugin else site.doubted()
            start = each.get("apply") if isinstance(each, Record) else each
            if isinstance(start, Class):
                instance = Instance(start)
                self._construct(start, instance, arguments, at)
                self._initialise(instance, at)
            elif isinstance(start, Function):
                self._run(start, arguments, at)
            else:
                self._gap("which plugin it mounts", at)

    def follow(self, node: Node, scope: Scope) -> None:
        """Follow a piece of code that may or may not run."""
        self._walk(node, scope, certain=False)

    def _initialise(self, instance: Instance, site: Site) -> None:
        """Cordis calls the method `[Service.init]`."""
        made_by: Value = instance.made_by
        while isinstance(made_by, Class):
            for key in made_by.members:
                if key.startswith("[") and "init" in key:
                    self._invoke(self._evaluator.method(instance, made_by, key), [], site.doubted())
            made_by = self._evaluator.base_of(made_by)

    def _gap(self, what: str, site: Site) -> None:
        self.gaps.append(Mention(what, site.scope.syntax.path, site.node.start_byte))

    def _offer(self, name: Value, site: Site) -> None:
        for each in choices(name):
            if isinstance(each, Text):
                certain = site.certain and each is name
                self.offers.append(Mention(each.value, each.path, each.offset, certain))
            else:
                self._gap("the name of a service that it provides", site)

    def _run(
        self, function: Function, arguments: Sequence[Value], site: Site, rest: Value = UNDEFINED
    ) -> None:
        this = function.this.made_by if isinstance(function.this, Instance) else None
        key = (function.node.id, function.scope, this, site.certain, *map(_identity, arguments))
        if key in self._seen:
            return
        self._seen.add(key)
        if self._depth >= _MAX_DEPTH:
            self._gap("calls that are nested so deeply", site)
            return
        certain = site.certain and "generator" not in function.node.type
        self._depth += 1
        self._walk(field(function.node, "body"), function.enter(arguments, rest), certain)
        self._depth -= 1

    def _walk(self, node: Node, scope: Scope, certain: bool) -> None:
        self._evaluator.step()
        kind = node.type
        if kind in FUNCTIONS or kind in CLASSES:
            return
        if kind in _BLOCKS:
            scope = scope.inner(node)
        elif kind in ("for_in_statement", "for_statement", "catch_clause"):
            scope, certain = self._loop_scope(node, scope), False
        elif kind in ("call_expression", "subscript_expression") and _is_optional(node):
            certain = False
        for child in node.named_children:
            self._walk(child, scope, certain and kind not in _BRANCHING)
            if certain and kind in _BLOCKS:
                returns = any(statements_of(child, "return_statement"))
                certain = not returns and child.type != "return_statement"
        if kind == "call_expression":
            self._call(Site(node, scope, certain))
        elif kind == "new_expression":
            self._new(Site(node, scope, certain))
        elif kind == "assignment_expression":
            self._store(node, scope)
        elif kind == "member_expression" and certain:
            self._note_use(node, scope)

    def _note_use(self, node: Node, scope: Scope) -> None:
        if self._evaluator.evaluate(field(node, "object"), scope) == ROWS_CONTEXT:
            name = field(node, "property")
            self.uses.append(Mention(scope.syntax.text(name), scope.syntax.path, name.start_byte))

    def _loop_scope(self, node: Node, outer: Scope) -> Scope:
        """The variable of a `for … of` over a known array is any of its items."""
        scope = outer.inner(node)
        if node.type == "for_in_statement":
            items = self._evaluator.evaluate(field(node, "right"), outer)
            is_known = isinstance(items, list) and field(node, "operator").type == "of"
            unseen = FOREIGN if items is FOREIGN else UNKNOWN
            scope.bind(
                field(node, "left"), known(either(items) if is_known else unseen), scope.given
            )
            return scope
        head = parts(node)[0]
        patterns = [field(each, "name") for each in parts(head) if "declarator" in each.type]
        for pattern in patterns or [head]:
            scope.given |= {scope.syntax.text(name): known(UNKNOWN) for name in names_in(pattern)}
        return scope

    def _store(self, node: Node, scope: Scope) -> None:
        """Keep what `this.key = value` stores, if it can lead to the context."""
        target = field(node, "left")
        if target.type != "member_expression" or field(target, "object").type != "this":
            return
        if isinstance(scope.this, Instance):
            value = self._evaluator.evaluate(field(node, "right"), scope)
            if isinstance(value, Context | Instance | Function) or value is FOREIGN:
                scope.this.fields[scope.syntax.text(field(target, "property"))] = value

    def _arguments(self, site: Site) -> list[Value]:
        listed = site.node.child_by_field_name("arguments")
        is_list = listed is not None and listed.type == "arguments"
        return self._evaluator.items(listed, site.scope) if listed and is_list else []

    def _new(self, site: Site) -> None:
        arguments = self._arguments(site)
        made_by = self._evaluator.evaluate(field(site.node, "constructor"), site.scope)
        if any(map(_holds_context, arguments)) or self._is_service(made_by):
            instance = self._evaluator.evaluate(site.node, site.scope)
            self._construct(made_by, instance, arguments, site)
        else:
            self._call_back(arguments, site)

    def _is_service(self, made_by: Value) -> bool:
        """A service is given a context, even if that went out of sight on its way."""
        while isinstance(made_by, Class):
            made_by = self._evaluator.base_of(made_by)
        return made_by is Special.SERVICE

    def _construct(
        self, made_by: Value, instance: Value, arguments: Sequence[Value], site: Site
    ) -> None:
        if made_by is Special.SERVICE and isinstance(instance, Instance):
            context, name = [*arguments, UNDEFINED, UNDEFINED][:2]
            instance.fields["ctx"] = context
            if name is UNDEFINED:
                name = self._evaluator.member(instance.made_by, "provide")
            is_plain = context in (ROWS_CONTEXT, _INNER_CONTEXT)
            self._offer(name, site if is_plain else site.doubted())
        elif not isinstance(made_by, Class):
            if made_by is not UNDEFINED:
                self._invoke(made_by, arguments, site)
        else:
            if node := made_by.members.get("constructor"):
                self._run(Function(node, made_by.scope, instance, made_by), arguments, site)
            else:
                self._construct(self._evaluator.base_of(made_by), instance, arguments, site)
            for member in made_by.members.values():
                if value := member.child_by_field_name("value"):
                    self._walk(value, field_scope(made_by, instance), site.certain)

    def _call(self, site: Site) -> None:
        callee, scope = field(site.node, "function"), site.scope
        self.visited.add((scope.syntax.path, site.node.start_byte))
        arguments = self._arguments(site)
        if callee.type == "super":
            base = self._evaluator.base_of(scope.owner) if scope.owner else UNKNOWN
            self._construct(base, scope.this, arguments, site)
            return
        if callee.type == "member_expression":
            holder = self._evaluator.evaluate(field(callee, "object"), scope)
            method = scope.syntax.text(field(callee, "property"))
            if isinstance(holder, list) and method in ("forEach", "map", "flatMap"):
                self._call_back(arguments, site, either(holder))
                return
            if isinstance(holder, Function) and method == "call":
                self._invoke(holder, arguments[1:], site)
                return
            if holder is FOREIGN and method in _CONTAINER_METHODS:
                self._call_back(arguments, site)
                return
            is_lost = holder is UNKNOWN or holder is FOREIGN
            if is_lost and method in ("provide", "plugin") and arguments:
                self._use_context(method, arguments, site.doubted())
                return
        target = self._evaluator.evaluate(callee, scope)
        for each in choices(target):
            self._invoke(each, arguments, site if each is target else site.doubted())

    def _invoke(self, target: Value, arguments: Sequence[Value], site: Site) -> None:
        has_context = any(map(_holds_context, arguments))
        if isinstance(target, Context):
            self._use_context(target.path, arguments, site.doubted() if target.derived else site)
        elif isinstance(target, Function) and (has_context or _may_see_context(target)):
            self._run(target, arguments, site.doubted() if _runs_apart(target, site) else site)
        else:
            if has_context:
                self._gap("a function to which it hands its context", site)
            self._call_back(arguments, site)

    def _call_back(self, arguments: Sequence[Value], site: Site, *given: Value) -> None:
        for each in arguments:
            if isinstance(each, Function):
                self._run(each, given, site.doubted(), rest=UNKNOWN)

    def _use_context(self, method: str, arguments: Sequence[Value], site: Site) -> None:
        first, second = [*arguments, UNDEFINED, UNDEFINED][:2]
        if method == "provide":
            self._offer(first, site)
        elif method == "plugin":
            waits = self._evaluator.member(first, "inject") is not UNDEFINED
            earlier_uses = len(self.uses)
            self.mount(first, site.doubted() if waits else site)
            del self.uses[earlier_uses:]  # If the inner plugin throws, dsh starts without it.
        elif method == "inject":
            self.mount(second, site.doubted())
        elif method == "effect" and isinstance(first, Function):
            self._run(first, [], site.doubted() if _runs_apart(first, site) else site)
        elif method == "create":
            for name in choices(self._evaluator.member(first, "name")):
                found = UNKNOWN
                if isinstance(name, Text):
                    found = self._modules.imported(name.value, name.path)
                self.mount(plugin_in(found), site.doubted())


def plugin_in(exports: Value) -> Value:
    """dsh takes a module's default export if it has one, and else the module."""
    plugin = _default_of(exports)
    may_be_transpiled = isinstance(plugin, Record) and plugin.get("__esModule") is not UNDEFINED
    return _default_of(plugin) if may_be_transpiled else plugin


def _default_of(exports: Value) -> Value:
    has_default = isinstance(exports, Record) and "default" in exports.entries
    return exports.get("default") if has_default else exports


def _is_optional(node: Node) -> bool:
    """Whether a `?.` may skip a call or an index."""
    link: Node | None = node
    while link and link.type in ("call_expression", "member_expression", "subscript_expression"):
        if has_word(link, "optional_chain"):
            return True
        link = link.children[0]
    return False


def _runs_apart(function: Function, site: Site) -> bool:
    """The failure of an async function that nobody awaits need not be the plugin's."""
    is_awaited = site.node.parent is not None and site.node.parent.type == "await_expression"
    return has_word(function.node, "async") and not is_awaited


def _holds_context(value: Value) -> bool:
    """Whether it is the context, or an object with the context among its values."""
    inside: Sequence[Value] = choices(value)
    if isinstance(value, Record):
        inside = [value.get(key) for key in list(value.entries)]
    elif isinstance(value, list):
        inside = value
    return any(isinstance(each, Context) and not each.path for each in inside)


def _may_see_context(function: Function) -> bool:
    """A method of an instance may, and so may a function that was made inside another."""
    is_inner = function.scope.node.type not in ("program", *CLASSES)
    return is_inner or isinstance(function.this, Instance)


def _identity(value: Value) -> Hashable:
    """Arguments that differ only in what cannot matter count as the same."""
    if isinstance(value, Text | Context | Class | Function):
        return value
    if isinstance(value, Record):
        return value if "apply" in value.entries or _holds_context(value) else tuple(value.entries)
    if isinstance(value, list) or len(choices(value)) > 1:
        return id(value)
    return None
