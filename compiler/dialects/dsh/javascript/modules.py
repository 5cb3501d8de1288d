"""Files as modules: what each imports and exports, in ES modules and in CommonJS."""

import os
import re
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from ..evidence import Evidence
from ..names import SCOPE
from ..resolution import is_built_in
from .evaluator import Evaluator
from .scopes import Class, Function, Scope
from .syntax import Syntax, UnreadableError, field, has_word, names_in, parts
from .values import FOREIGN, UNDEFINED, UNKNOWN, Lazy, Record, Special, Value, known, once

MAX_FILES = 1000
MAX_BYTES = 32 * 2**20  # Of all the files that one plugin's reading opens.

_SCHEMASTERY = (f"{SCOPE}/schemastery", "schemastery")
_CORDIS = (f"{SCOPE}/cordis", "cordis")


class Module:
    """`is_esm` is false for CommonJS, whose one export is its `default`."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.syntax = scope, scope.syntax
        self.exports = Record({}, has_more=True)  # What a cycle of `export *` sees.
        self.statements = parts(self.syntax.root)
        kinds = {statement.type for statement in self.statements}
        self.is_esm = not kinds.isdisjoint({"import_statement", "export_statement"})

    def imports(self) -> Iterator[tuple[str, Node]]:
        """What Node loads before it runs the module."""
        for statement in self.statements:
            if source := statement.child_by_field_name("source"):
                yield self.syntax.text(source)[1:-1], source

    def taken_from(self, source: Node) -> Iterator[tuple[str, Node]]:
        """The exports that the statement around one of those `imports` asks for by name."""
        waiting = parts(source.parent) if source.parent else []
        while waiting:
            part = waiting.pop(0)
            if part.type in ("import_clause", "named_imports", "export_clause"):
                waiting += parts(part)
            elif part.type in ("import_specifier", "export_specifier"):
                yield self.syntax.text(part.children[0]).strip("'\""), part
            elif part.type == "identifier":
                yield "default", part


class Modules:
    """The modules of one reading. Each is opened only when one of its values is wanted."""

    def __init__(self, evidence: Evidence, deadline: float) -> None:
        self.evidence, self._deadline = evidence, deadline
        self.evaluator = Evaluator(self.imported, deadline)
        self._opened: dict[str, Module | None] = {}
        self._size = 0

    def open(self, path: str) -> Module | None:
        """None if the file is not JavaScript that can be read."""
        if path in self._opened:
            return self._opened[path]
        self._opened[path] = None
        data = None if path.endswith((".json", ".node")) else self.evidence.read(path)
        if data is None:
            return None
        self._size += len(data)
        if self._size > MAX_BYTES or len(self._opened) > MAX_FILES:
            raise UnreadableError("it is too large to follow")
        syntax = Syntax(path, data, self._deadline)
        if syntax.root.has_error:
            return None
        module = self._opened[path] = Module(Scope(syntax.root, syntax, self.evaluator.rules))
        for statement in module.statements:
            if statement.type == "import_statement":
                self._import(module, statement)
        exports = Record({})
        for statement in module.statements:
            if statement.type == "export_statement":
                self._export(module, statement, exports)
        module.exports = exports if module.is_esm else self._common_exports(module)
        return module

    def imported(self, name: str, importer: str, condition: str = "import") -> Value:
        """What `import(name)` or `require(name)` gives in a file."""
        if name in _SCHEMASTERY:
            whole = Special.SCHEMASTERY
            return whole if condition == "require" else Record({"default": known(whole)})
        if name in _CORDIS:
            return Record({"Service": known(Special.SERVICE)}, has_more=True)
        if is_built_in(name):
            return FOREIGN
        path = self.evidence.resolve(name, os.path.dirname(importer), condition)
        module = self.open(path) if isinstance(path, str) else None
        if module is None:
            return UNKNOWN
        is_whole = condition == "require" and not module.is_esm
        return module.exports.get("default") if is_whole else module.exports

    def _from(self, module: Module, source: Node, key: str | None) -> Value:
        whole = self.imported(module.syntax.text(source)[1:-1], module.syntax.path)
        if key is None:
            return whole
        found = self.evaluator.member(whole, key)
        if found is UNKNOWN and isinstance(whole, Record) and key not in whole.entries:
            found = self.evaluator.member(whole.get("default"), key)  # It may be CommonJS.
        return UNKNOWN if found is UNDEFINED else found

    def _import(self, module: Module, statement: Node) -> None:
        text, source, given = module.syntax.text, field(statement, "source"), module.scope.given
        clauses = [part for part in parts(statement) if part.type == "import_clause"]
        for part in parts(clauses[0]) if clauses else ():
            if part.type == "identifier":
                given[text(part)] = partial(self._from, module, source, "default")
            elif part.type == "namespace_import":
                given[text(parts(part)[0])] = partial(self._from, module, source, None)
            else:
                for name, alias in _specifiers(module, part):
                    given[alias] = partial(self._from, module, source, name)

    def _export(self, module: Module, statement: Node, exports: Record) -> None:
        text, scope, entries = module.syntax.text, module.scope, exports.entries
        source = statement.child_by_field_name("source")
        declared = statement.child_by_field_name("declaration")
        first = parts(statement)[0]
        if value := statement.child_by_field_name("value"):
            entries["default"] = once(partial(self.evaluator.evaluate, value, scope))
        elif declared:
            holders = [declared] if declared.child_by_field_name("name") else parts(declared)
            for name in (text(n) for each in holders for n in names_in(field(each, "name"))):
                key = "default" if has_word(statement, "default") else name
                entries[key] = partial(scope.get, name)
        elif first.type == "export_clause":
            for name, alias in _specifiers(module, first):
                elsewhere = source and once(partial(self._from, module, source, name))
                entries[alias] = elsewhere or partial(scope.get, name)
        elif source and first.type == "namespace_export":
            entries[text(first).split()[-1]] = once(partial(self._from, module, source, None))
        elif source:
            self._export_all(exports, self._from(module, source, None))

    def _export_all(self, exports: Record, other: Value) -> None:
        if not isinstance(other, Record) or other.has_more:
            exports.has_more = True
        for key, value in other.entries.items() if isinstance(other, Record) else ():
            if key != "default":
                exports.entries.setdefault(key, value)

    def _common_exports(self, module: Module) -> Record:
        """Only assignments that are statements of the file are followed."""
        text, evaluate = module.syntax.text, self.evaluator.evaluate
        whole: Lazy = known(Record({}, has_more=True))
        assigned: dict[str, Lazy] = {}
        is_replaced = False  # From then on, a bare `exports` may be an object that nobody sees.
        writes = [
            each for name in ("module", "exports") for each in module.syntax.writes.get(name, ())
        ]
        for target in sorted(writes, key=lambda node: node.start_byte):
            form = re.fullmatch(r"(?:module\.)?exports(?:\.(\w+))?", text(target))
            assignment = target.parent
            if not form or not assignment or assignment.type != "assignment_expression":
                continue
            value = known(UNKNOWN)
            is_statement = assignment.parent and assignment.parent.parent == module.syntax.root
            if is_statement and not (is_replaced and text(target).startswith("exports")):
                value = once(partial(evaluate, field(assignment, "right"), module.scope))
            if form[1]:
                assigned[form[1]] = value
            elif text(target) == "module.exports":
                whole, assigned, is_replaced = value, {}, True

        def default() -> Value:
            value = whole()
            holder = value.statics if isinstance(value, Function | Class) else value
            if isinstance(holder, Record):
                holder.entries |= assigned
            return value

        return Record({"default": once(default)}, has_more=True)


def _specifiers(module: Module, clause: Node) -> Iterator[tuple[str, str]]:
    """The two names of each `a as b`."""
    for specifier in parts(clause):
        words = [module.syntax.text(word).strip("'\"") for word in specifier.children]
        yield words[0], words[-1]
