"""Reads one plugin: its `inject`, its `Config`, and the services that it provides."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from ..declared import Mention, Reading, Shape
from ..evidence import Evidence
from ..names import SCOPE
from ..resolution import Missing, is_path
from .modules import Module, Modules
from .offers import ROWS_CONTEXT, Site, Trace, plugin_in
from .scopes import Class, Function
from .syntax import OutOfTimeError, UnreadableError, field, parts
from .values import UNDEFINED, Record, Schema, Text, Value

SECONDS = 20
_MAX_SHAPES = 20_000


def read_plugin(path: str, evidence: Evidence, deadline: float) -> Reading:
    """It never fails: what it cannot read is listed in `unread`."""
    modules = Modules(evidence, min(deadline, time.monotonic() + SECONDS))
    try:
        module = modules.open(path)
        if module is None:
            raise UnreadableError("it is not plain JavaScript, or is larger than 16 MiB")
        return _read(module, modules)
    except UnreadableError as error:
        evidence.is_lasting = not isinstance(error, OutOfTimeError)
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply"
    return Reading(unread=[Mention(f"its code, since {reason}", path, 0)], is_open=True)


def _read(module: Module, modules: Modules) -> Reading:
    path, member = module.syntax.path, modules.evaluator.member
    own, lacks, absent = _own_modules(module, modules)
    named = [mention for each in own for mention in _provided_in(each, modules)]
    hints = [mention for mention in named if mention.name]
    plugin = plugin_in(module.exports)
    start = plugin.get("apply") if isinstance(plugin, Record) else plugin
    loaded = Reading(hints=hints, lacks=lacks, absent=absent, is_open=True)
    if start is UNDEFINED and module.is_esm and _is_finished(plugin, module):
        return loaded._replace(faults=[Mention("exports no plugin", path, 0)])
    if not isinstance(start, Class | Function):
        return loaded._replace(unread=[Mention("what it exports", path, 0)])
    trace = Trace(modules)
    trace.mount(plugin, Site(module.syntax.root, module.scope, certain=True), ROWS_CONTEXT)
    inject, config = member(plugin, "inject"), member(plugin, "Config")
    if faults := list(_faults(inject, config, path)):
        return loaded._replace(offers=trace.offers, faults=faults, is_open=bool(trace.gaps))
    needs, is_whole = _needs(inject)
    unreached = [
        mention._replace(name="the name of a service that it provides")
        for mention in named
        if not mention.name and (mention.path, mention.offset) not in trace.visited
    ]
    gaps = [*trace.gaps, *unreached]
    unread = gaps[:5]
    if not is_whole:
        unread.append(Mention("all of its `inject`", path, 0))
    shape = None if config is UNDEFINED else _shape(config)
    if not modules.evidence.is_shipped:
        hints = [*hints, *_mounted_anywhere(own, modules)]
    return loaded._replace(
        hints=hints,
        needs=needs,
        offers=trace.offers,
        uses=trace.uses,
        unread=unread,
        is_open=bool(gaps),
        needs_are_keys=isinstance(inject, Record),
        config=shape,
    )


def _is_finished(plugin: Value, module: Module) -> bool:
    """An object that is written empty may be filled by a helper, as bundlers do."""
    return plugin is module.exports or (isinstance(plugin, Record) and bool(plugin.entries))


def _faults(inject: Value, config: Value, path: str) -> Iterator[Mention]:
    if isinstance(inject, Text) and inject.value:
        yield Mention("has a text for its `inject`, and not a list", inject.path, inject.offset)
    if isinstance(config, Record) and config.get("~standard") is UNDEFINED:
        place = next(iter(config.places.values()), (path, 0))
        yield Mention("has a plain object for its `Config`, and not a schema", *place)


def _needs(inject: Value) -> tuple[list[Mention], bool]:
    """The services in an `inject`, and whether those are all."""
    if isinstance(inject, list):
        texts = [each for each in inject if isinstance(each, Text)]
        return [Mention(*text) for text in texts], len(texts) == len(inject)
    if isinstance(inject, Record):
        needs = [Mention(key, *place) for key, place in inject.places.items()]
        return needs, len(needs) == len(inject.entries) and not inject.has_more
    return [], inject is UNDEFINED or inject is None


def _shape(config: Value) -> Shape:
    """Schemas that share their parts can be far larger than their code."""
    shape = config.shape if isinstance(config, Schema) else Shape()
    waiting = [shape]
    for _ in range(_MAX_SHAPES):
        if not waiting:
            return shape
        each = waiting.pop()
        waiting += [*each.get("keys", {}).values(), *each.get("parts", ())]
    return {}


class _Imports(NamedTuple):
    """A plugin's own files, and the `lacks` and `absent` of its reading."""

    modules: list[Module]
    lacks: list[Mention]
    absent: list[Mention]


def _own_modules(entry: Module, modules: Modules) -> _Imports:
    """Follow the imports by path. Only a static one can stop the plugin from loading."""
    found, seen = _Imports([entry], [], []), {entry.syntax.path}
    evidence, waiting = modules.evidence, [(entry, True)]
    while waiting:
        module, is_loaded = waiting.pop()
        for name, node, condition, is_static in _imports_of(module):
            if not is_path(name) and evidence.is_shipped:
                continue
            must_load = is_loaded and is_static
            path = evidence.resolve(name, os.path.dirname(module.syntax.path), condition)
            if isinstance(path, Missing) and must_load:
                found.lacks.append(Mention(name, module.syntax.path, node.start_byte))
            # Packages other than dsh's are left unopened: they may be large, and rarely change.
            if not isinstance(path, str) or not (is_path(name) or name.startswith(f"{SCOPE}/")):
                continue
            other = modules.open(path)
            if other and must_load:
                found.absent.extend(_not_exported(module, node, other))
            if other and is_path(name) and path not in seen:
                seen.add(path)
                found.modules.append(other)
                waiting.append((other, must_load))
    return found


def _imports_of(module: Module) -> Iterator[tuple[str, Node, str, bool]]:
    """Each name, its place, "import" or "require", and whether it is static."""
    syntax = module.syntax
    for name, node in module.imports():
        yield name, node, "import", True
    for call in syntax.calls("import", "require"):
        condition = "require" if "require" in syntax.text(field(call, "function")) else "import"
        for node in parts(field(call, "arguments"))[:1]:
            if node.type == "string" and is_path(name := syntax.text(node)[1:-1]):
                yield name, node, condition, False


def _not_exported(module: Module, source: Node, other: Module) -> Iterator[Mention]:
    """TypeScript may be run by a loader that drops the imports of types."""
    syntax = module.syntax
    if other.exports.has_more or syntax.path.endswith("ts"):
        return
    for name, node in module.taken_from(source):
        if name not in other.exports.entries:
            yield Mention(f"{name!r} from {syntax.text(source)}", syntax.path, node.start_byte)


def _provided_in(module: Module, modules: Modules) -> Iterator[Mention]:
    """Each `provide(NAME)` and `super(ctx, NAME)` in a file, whether or not anything reaches it.

    A `provide` whose name cannot be read has an empty one.
    """
    for call in module.syntax.calls("provide", "super"):
        index = 1 if field(call, "function").type == "super" else 0
        for node in parts(field(call, "arguments"))[index : index + 1]:
            name = modules.evaluator.evaluate(node, module.scope.inner(call))
            if isinstance(name, Text):
                yield Mention(*name, certain=False)
            elif index == 0:
                yield Mention("", module.syntax.path, call.start_byte)


def _mounted_anywhere(own: Sequence[Module], modules: Modules) -> list[Mention]:
    """What each `plugin(…)` and `new` in some files would offer, whether or not anything runs it.

    Call it last: it may use up the reading's steps.
    """
    trace = Trace(modules)
    try:
        for module in own:
            for node in (*module.syntax.calls("plugin"), *module.syntax.constructions()):
                trace.follow(node, module.scope.inner(node))
    except OutOfTimeError:
        raise
    except (UnreadableError, RecursionError):
        pass  # What is known of the plugin's start holds all the same.
    return trace.offers


def read_launcher(path: str, evidence: Evidence, deadline: float) -> Reading:
    """The services that a file of dsh's launcher provides, before any row starts."""
    modules = Modules(evidence, deadline)
    try:
        module = modules.open(path)
        own = _own_modules(module, modules).modules if module else []
        named = [mention for each in own for mention in _provided_in(each, modules)]
        return Reading(hints=[mention for mention in named if mention.name])
    except (UnreadableError, RecursionError):
        evidence.is_lasting = False
        return Reading(is_open=True)
